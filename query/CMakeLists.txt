# libfntrace-query.so: the reader behind a public API, which is all that it exports.

set_target_properties(fntrace-format fntrace-symbolizer PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(fntrace-query SHARED query.c)
target_link_libraries(fntrace-query PRIVATE fntrace-symbolizer fntrace)
set(map ${CMAKE_CURRENT_SOURCE_DIR}/libfntrace-query.map)
target_link_options(fntrace-query PRIVATE -Wl,--gc-sections,--as-needed,--version-script=${map})
set_target_properties(fntrace-query PROPERTIES SOVERSION 1 LINK_DEPENDS ${map}
  INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
fntrace_add_file(include/fntrace-query.h ${CMAKE_INSTALL_INCLUDEDIR}/fntrace-query.h COPYONLY)
