# A project that instruments some of its targets. FNTRACE_URL chooses how it gets fntrace.
cmake_minimum_required(VERSION 3.20)
project(user LANGUAGES C CXX)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_options(-Wall -Wpedantic -Werror)
include(CTest)

if(FNTRACE_URL)
  include(FetchContent)
  FetchContent_Declare(fntrace GIT_REPOSITORY ${FNTRACE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(fntrace)
else()
  find_package(fntrace 0.1 REQUIRED)
endif()

add_library(parts STATIC parts.c vendor/noise.c)
fntrace_instrument(parts EXCLUDE_FILES vendor/ EXCLUDE_FUNCTIONS chatter)

add_executable(prog main.cpp)
target_link_libraries(prog parts)
fntrace_instrument(prog)

# Gets the runtime through the library alone.
add_executable(plain-main main.cpp)
target_link_libraries(plain-main PRIVATE parts)

# Shares its sources with the others, and not their flags.
add_executable(untraced main.cpp parts.c vendor/noise.c)

add_executable(alone main.cpp parts.c vendor/noise.c)
target_link_options(alone PRIVATE -static)
fntrace_instrument(alone STATIC)

add_custom_target(timeline
  COMMAND fntrace::trace-run -o traces/ -- $<TARGET_FILE:prog>
  COMMAND fntrace::trace-view -o prog.pftrace traces)
add_dependencies(timeline prog)
