add_compile_definitions(BIN_TO_LIB="${bin_to_lib}")

function(add_compiler_wrapper name compiler variable example is_cxx)
  add_executable(${name} trace-cc.c compilation.c installation.c)
  target_link_libraries(${name} PRIVATE PkgConfig::GLIB)
  target_compile_definitions(${name} PRIVATE
    PROGRAM="${name}" DEFAULT_COMPILER="${compiler}" COMPILER_VARIABLE="${variable}"
    EXAMPLE_SOURCE="${example}" IS_CXX=${is_cxx} LIB_TO_INCLUDE="${lib_to_include}")
  foreach(flags CLANG_FLAGS CLANG_INLINED_FLAGS GCC_FLAGS GCC_EXCLUDE_FILES GXX_FLAGS NVCC_FLAGS
      LINK_FLAGS CLANGXX_LINK_FLAGS STATIC_LINK_FLAGS)
    target_compile_definitions(${name} PRIVATE ${flags}="${FNTRACE_${flags}}")
  endforeach()
  install(TARGETS ${name})
endfunction()
add_compiler_wrapper(trace-cc cc TRACE_CC prog.c 0)
add_compiler_wrapper(trace-c++ c++ TRACE_CXX prog.cpp 1)
add_compiler_wrapper(trace-fortran gfortran TRACE_FC prog.f90 0)

add_executable(trace-run trace-run.c installation.c ../format/typed.c ../runtime/settings.c
  ../runtime/text.c)
target_link_libraries(trace-run PRIVATE PkgConfig::GLIB)
target_compile_definitions(trace-run PRIVATE RUNTIME_NAME="$<TARGET_SONAME_FILE_NAME:fntrace>"
  HEAP_NAME="$<TARGET_FILE_NAME:fntrace-heap>" WAITS_NAME="$<TARGET_FILE_NAME:fntrace-waits>")

add_library(fntrace-views STATIC
  view/chrome.c view/command.c view/convert.c view/destination.c view/info.c view/notes.c
  view/rule_text.c view/rules.c view/overhead.c view/paths.c view/perfetto.c view/profile.c view/seal.c
  view/shares.c view/slices.c
  view/snapshot.c view/summary.c view/table.c view/tree.c view/words.c
  ../runtime/settings.c ../runtime/text.c)
target_sources(fntrace-views PRIVATE
  view/branches.c view/calls.c view/histogram.c view/json.c view/labels.c view/rows.c
  view/table_text.c view/terminal.c view/progress.c view/replay.c view/slowest.c view/longest.c
  view/diff.c view/export.c view/records.c view/record_files.c view/pprof.c view/report.c
  view/open.c view/relay.c view/census.c view/off_cpu.c view/deflater.c)
# report.c takes these in with .incbin.
target_compile_definitions(fntrace-views PUBLIC REPORT_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/view/report")
file(GLOB report_files view/report/*)
set_source_files_properties(view/report.c PROPERTIES OBJECT_DEPENDS "${report_files}")
target_link_libraries(fntrace-views PUBLIC PkgConfig::SQLITE PkgConfig::EVENT m)
target_link_libraries(fntrace-views PUBLIC fntrace-symbolizer PkgConfig::JANSSON ${DEFLATE_LIBRARY})
target_sources(fntrace-views PRIVATE
  view/control.c view/extras.c view/gaps.c view/gpu_tables.c view/memory_table.c
  view/origins.c view/steps.c view/exclude.c)
target_compile_definitions(fntrace-views PUBLIC
  GCC_EXCLUDE_FUNCTIONS="${FNTRACE_GCC_EXCLUDE_FUNCTIONS}")
# Under sanitizers clang cannot vectorize the loop, and would warn of that.
set_source_files_properties(view/json.c PROPERTIES COMPILE_OPTIONS
    "-fopenmp-simd;$<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>")
add_executable(trace-view view/main.c)
target_link_libraries(trace-view PRIVATE fntrace-views)

foreach(tool trace-run trace-view)
  fntrace_add_file(completion.bash
    ${CMAKE_INSTALL_DATAROOTDIR}/bash-completion/completions/${tool} COPYONLY)
endforeach()

find_program(HELP2MAN help2man)
if(HELP2MAN AND is_top_level AND NOT CMAKE_CROSSCOMPILING)
  set(programs trace-cc trace-c++ trace-fortran trace-run trace-view)
  list(TRANSFORM programs PREPEND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/ OUTPUT_VARIABLE paths)
  set(writer ${PROJECT_SOURCE_DIR}/cmake/write-man-pages)
  set(pages ${PROJECT_BINARY_DIR}/share/man/man1)
  add_custom_command(OUTPUT ${pages}/trace-view.1 DEPENDS ${writer} ${programs} VERBATIM
    COMMAND ${writer} ${HELP2MAN} ${PROJECT_VERSION} ${pages} ${paths})
  add_custom_target(fntrace-man-pages ALL DEPENDS ${pages}/trace-view.1)
  install(DIRECTORY ${pages} TYPE MAN)
endif()
