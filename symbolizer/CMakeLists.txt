add_library(fntrace-symbolizer STATIC cache.c elf_file.c lines.c plt.c symbolizer.c)
target_link_libraries(fntrace-symbolizer PUBLIC fntrace-format
  PRIVATE PkgConfig::ELFUTILS ${IBERTY_LIBRARY})
