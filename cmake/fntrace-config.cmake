# find_package(fntrace): gives fntrace_instrument(), and targets such as fntrace::fntrace and
# fntrace::trace-view.
include(${CMAKE_CURRENT_LIST_DIR}/fntrace-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/instrument.cmake)
