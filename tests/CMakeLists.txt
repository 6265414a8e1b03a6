# One ctest test for each pytest file. They run against an installation of this build.

# The system's Python, which is the one that sees the distribution's packages.
find_program(TEST_PYTHON python3 HINTS /usr/bin)
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  get_filename_component(name ${file} NAME_WE)
  add_test(NAME ${name} COMMAND ${TEST_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED installed TIMEOUT 2400 ENVIRONMENT
    "FNTRACE_BUILD=${PROJECT_BINARY_DIR};FNTRACE_PREFIX=${prefix};FNTRACE_SANITIZED=${FNTRACE_SANITIZE}")
endforeach()
if(FNTRACE_SANITIZE AND CMAKE_C_COMPILER_ID MATCHES Clang)
  add_subdirectory(fuzz)
endif()
set_tests_properties(test_gpu PROPERTIES LABELS gpu)
# They compare with the clock, so nothing else should keep the cores busy.
set_tests_properties(test_levels test_ring PROPERTIES RUN_SERIAL ON)
