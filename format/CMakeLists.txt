add_library(fntrace-format STATIC
  arguments.c catalog.c events.c fields.c index.c nesting.c reader.c record.c run.c seal.c trace.c
  work.c)
target_sources(fntrace-format PRIVATE
  clocks.c filter.c filter_details.c moments.c names.c picks.c selection.c)
target_link_libraries(fntrace-format PUBLIC PkgConfig::GLIB PkgConfig::MSGPACK PkgConfig::ZSTD)
