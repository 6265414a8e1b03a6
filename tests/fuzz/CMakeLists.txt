# libFuzzer targets, from the product's sources built again for coverage. test_fuzz.py runs them.

add_compile_options(-fsanitize=fuzzer)
add_link_options(-fsanitize=fuzzer)
add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)

add_executable(fuzz-settings settings.c ../../format/typed.c ../../runtime/settings.c
  ../../runtime/text.c)

add_executable(fuzz-reader reader.c)
foreach(library fntrace-format fntrace-views)
  get_target_property(sources ${library} SOURCES)
  get_target_property(folder ${library} SOURCE_DIR)
  list(TRANSFORM sources PREPEND ${folder}/)
  target_sources(fuzz-reader PRIVATE ${sources})
endforeach()
target_link_libraries(fuzz-reader PRIVATE fntrace-views)
