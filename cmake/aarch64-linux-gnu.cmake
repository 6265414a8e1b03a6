# Cross-builds the runtime: cmake -B build-arm --toolchain cmake/aarch64-linux-gnu.cmake
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(FNTRACE_TOOLS OFF CACHE BOOL "The commands need the target's own GLib and elfutils")
