# libfntrace.so, libfntrace.a, and libfntrace-hooks.a with the hooks that each module links.

# Flags that make the compiler call out of a function would send the runtime back into itself.
set(foreign_flag "-finstrument-function[^ ;]*|-f(no-)?sanitize[^ ;]*|-fxray[^ ;]*|-flto[^ ;]*|-pg")
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
foreach(flags CMAKE_C_FLAGS CMAKE_C_FLAGS_${build_type} CMAKE_SHARED_LINKER_FLAGS)
  string(REGEX REPLACE "(^| )(${foreign_flag})" "" ${flags} "${${flags}}")
endforeach()
get_directory_property(options COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX "^(${foreign_flag})$")
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}" LINK_OPTIONS "")
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The tick thread has no thread-local storage for a stack protector to read. Packing a frame's
# fields into vector registers is slower than storing them one by one.
add_compile_options(-fvisibility=hidden -fno-stack-protector -fno-plt -fno-tree-slp-vectorize)
if(FNTRACE_SANITIZE)
  add_compile_options(-fsanitize=undefined -fsanitize-undefined-trap-on-error)
endif()
file(RELATIVE_PATH lib_to_bin ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
add_compile_definitions(LIB_TO_BIN="${lib_to_bin}" INSTALL_BINDIR="${CMAKE_INSTALL_FULL_BINDIR}"
  INSTALL_LIBDIR="${CMAKE_INSTALL_FULL_LIBDIR}" COLLECTOR_NAME="libfntrace-cuda.so")

add_library(fntrace-core OBJECT
  annotation.c api.c arch_aarch64.c calls.c clock.c code.c control.c copies.c cuda.c fiber.c file.c
  follow.c gauges.c guest.c helper.c host.c job.c buffered.c lane.c module.c names.c namespaces.c output.c
  patch.c pool.c probe.c progress.c quiet.c repair.c ring.c rules.c run.c sampler.c samples.c scopes.c session.c
  settings.c snapshot.c stack.c standing.c stream.c table.c text.c thread.c ticker.c usage.c vdso.c
  blocking.c stock.c switch_ring.c switches.c worker.c ../format/record.c ../format/typed.c)

set(shared_sources hooks.c interpose.c jumps.c $<TARGET_OBJECTS:fntrace-core>)
function(make_shared_runtime target)
  set(map ${CMAKE_CURRENT_SOURCE_DIR}/libfntrace.map)
  target_compile_definitions(${target} PRIVATE HOOK_VISIBILITY="default" HOOK_VERSIONS)
  # Lazy binding would run the dynamic linker inside a hook, on whatever stack is left.
  target_link_options(${target} PRIVATE -Wl,-z,now,-z,nodelete,-z,defs,--version-script=${map})
  set_target_properties(${target} PROPERTIES SOVERSION 1 LINK_DEPENDS ${map})
endfunction()
add_library(fntrace SHARED ${shared_sources})
make_shared_runtime(fntrace)

# One object with its inner names made local, so that they cannot clash with the program's.
add_custom_command(OUTPUT core.o
  COMMAND ${CMAKE_LINKER} -r -o core.o $<TARGET_OBJECTS:fntrace-core>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden core.o
  DEPENDS fntrace-core $<TARGET_OBJECTS:fntrace-core> COMMAND_EXPAND_LISTS)
add_library(fntrace-static STATIC hooks.c ${CMAKE_CURRENT_BINARY_DIR}/core.o)
target_compile_definitions(fntrace-static PRIVATE HOOK_VISIBILITY="default")
set_target_properties(fntrace-static PROPERTIES OUTPUT_NAME fntrace)

add_library(fntrace-hooks STATIC hooks.c interpose.c throws.c)
set_source_files_properties(throws.c PROPERTIES COMPILE_OPTIONS -fexceptions)
target_compile_definitions(fntrace-hooks PRIVATE HOOK_VISIBILITY="hidden" BY_LINKER_WRAP)

# A library that lies beside libfntrace.so and calls into it.
function(add_runtime_module target)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE fntrace)
  target_link_options(${target} PRIVATE -Wl,-z,now,-z,nodelete,-z,defs)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endfunction()
add_runtime_module(fntrace-heap heap.c)
# It needs its tail calls in every type of build.
target_compile_options(fntrace-heap PRIVATE -fno-builtin -O2)
add_runtime_module(fntrace-waits waits_io.c waits_locks.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_link_options(fntrace-waits PRIVATE
    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/waits.map)
endif()

# Here, because it needs the runtime's flags.
add_subdirectory(../gpu gpu)

foreach(header fntrace.h fntrace.hpp fntrace-abi.h)
  fntrace_add_file(include/${header} ${CMAKE_INSTALL_INCLUDEDIR}/${header} COPYONLY)
endforeach()

if(BUILD_TESTING)
  # Here, because it needs the runtime's flags. Tests put it in place of the real one.
  add_library(fntrace-start-quiet SHARED ${shared_sources} ../tests/start_quiet.c)
  make_shared_runtime(fntrace-start-quiet)
  target_link_options(fntrace-start-quiet PRIVATE -Wl,--wrap=table_add)
  add_library(fntrace-start-quiet-static STATIC
    $<TARGET_OBJECTS:fntrace-core> ../tests/start_quiet.c)
  set_target_properties(fntrace-start-quiet fntrace-start-quiet-static PROPERTIES
    OUTPUT_NAME fntrace
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/start-quiet
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/start-quiet)
endif()
