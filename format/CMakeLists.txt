add_library(fntrace-format STATIC
  arguments.c catalog.c events.c fields.c index.c nesting.c reader.c record.c run.c seal.c trace.c
  work.c)
target_link_libraries(fntrace-format PUBLIC PkgConfig::GLIB PkgConfig::MSGPACK PkgConfig::ZSTD)
