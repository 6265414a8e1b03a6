# What other builds find (pkg-config, find_package, FetchContent), and the .deb and the tarball.

fntrace_add_file(cmake/fntrace.pc.in ${CMAKE_INSTALL_LIBDIR}/pkgconfig/fntrace.pc @ONLY)

# Gives a target the name fntrace::NAME, both when installed and in a build that includes this one.
function(fntrace_publish target name)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "EXECUTABLE")
    add_executable(fntrace::${name} ALIAS ${target})
  else()
    add_library(fntrace::${name} ALIAS ${target})
    target_include_directories(${target} INTERFACE
      $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_INCLUDEDIR}>
      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  endif()
  install(TARGETS ${target} EXPORT fntrace)
endfunction()

add_library(fntrace-link INTERFACE)
target_link_libraries(fntrace-link INTERFACE ${FNTRACE_HOOK_LINK_FLAGS} fntrace-hooks fntrace)
add_library(fntrace-link-static INTERFACE)
target_link_libraries(fntrace-link-static INTERFACE
  ${FNTRACE_STATIC_LINK_FLAGS} ${FNTRACE_HOOK_LINK_FLAGS} fntrace-hooks fntrace-static)
fntrace_publish(fntrace-link fntrace)
fntrace_publish(fntrace-link-static static)
fntrace_publish(fntrace runtime)
fntrace_publish(fntrace-static runtime-static)
fntrace_publish(fntrace-hooks hooks)
if(FNTRACE_TOOLS)
  fntrace_publish(fntrace-query query)
  fntrace_publish(trace-run trace-run)
  fntrace_publish(trace-view trace-view)
endif()

set(config ${CMAKE_INSTALL_LIBDIR}/cmake/fntrace)
foreach(file fntrace-config.cmake flags.cmake instrument.cmake)
  fntrace_add_file(cmake/${file} ${config}/${file} COPYONLY)
endforeach()
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/${config}/fntrace-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/${config}/fntrace-config-version.cmake DESTINATION ${config})
export(EXPORT fntrace NAMESPACE fntrace:: FILE ${PROJECT_BINARY_DIR}/${config}/fntrace-targets.cmake)
install(EXPORT fntrace NAMESPACE fntrace:: FILE fntrace-targets.cmake DESTINATION ${config})
include(cmake/instrument.cmake)

set(documents ${CMAKE_INSTALL_DATAROOTDIR}/doc/fntrace)
install(FILES LICENSE NOTICE DESTINATION ${documents})
if(NOT is_top_level)
  return()
endif()
install(FILES README.md CHANGELOG.md DESTINATION ${documents})
install(DIRECTORY docs examples DESTINATION ${documents})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The fntrace project")
set(CPACK_PACKAGE_VENDOR "The fntrace project")
set(CPACK_PACKAGE_DESCRIPTION "Recompile a C or C++ program, run it, and see every thread's calls
in Perfetto, with exact call counts and a trace that survives a crash.")
set(CPACK_PACKAGE_FILE_NAME fntrace-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | clang, libc6-dev")
include(CPack)
