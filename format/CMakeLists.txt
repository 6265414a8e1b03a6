add_library(fntrace-format STATIC
  allocations.c annotations.c arguments.c busy.c catalog.c cpu.c derived.c events.c facts.c fields.c
  index.c join.c nesting.c periods.c reader.c record.c run.c seal.c spool.c steps.c trace.c work.c)
target_sources(fntrace-format PRIVATE
  ahead.c pipeline.c clocks.c costs.c decoder.c filter.c filter_details.c moments.c names.c picks.c selection.c
  switches.c typed.c window.c)
target_link_libraries(fntrace-format PUBLIC PkgConfig::GLIB ${MSGPACK_LIBRARY} PkgConfig::ZSTD
  ${IBERTY_LIBRARY} m)
