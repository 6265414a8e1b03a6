# The flags that instrument a program and link the runtime. The wrappers, the pkg-config file and
# fntrace_instrument() all take them from here.

set(FNTRACE_CLANG_FLAGS "-finstrument-functions-after-inlining")
set(FNTRACE_CLANG_INLINED_FLAGS "-finstrument-functions")

# gcc always traces inlined functions, but can leave out files: always its own intrinsics, and in
# C++ the system's headers. In C that would also lose a function that is only declared in one, such
# as the program's own malloc.
set(FNTRACE_GCC_EXCLUDE_FILES "-finstrument-functions-exclude-file-list=")
set(FNTRACE_GCC_EXCLUDE_FUNCTIONS "-finstrument-functions-exclude-function-list=")
set(FNTRACE_GCC_FLAGS
  "-finstrument-functions ${FNTRACE_GCC_EXCLUDE_FILES}/lib/gcc/,/lib64/gcc/,/lib/gcc-cross/")
set(FNTRACE_GXX_FLAGS "${FNTRACE_GCC_EXCLUDE_FILES}/usr/include/,/include/c++/")

# The code that nvcc adds to register and launch kernels.
set(FNTRACE_NVCC_FLAGS "${FNTRACE_GCC_EXCLUDE_FILES}.cudafe1.stub.c,/crt/link.stub,.reg.c \
${FNTRACE_GCC_EXCLUDE_FUNCTIONS}__device_stub_,__nv_save_fatbinhandle")

# -u pulls the hooks in, and with them the runtime, wherever these stand on the link line.
set(FNTRACE_HOOK_LINK_FLAGS "-Wl,-u,__cyg_profile_func_enter")
set(FNTRACE_LINK_FLAGS "${FNTRACE_HOOK_LINK_FLAGS} -lfntrace-hooks -lfntrace")
set(FNTRACE_CLANGXX_LINK_FLAGS "-Wl,--wrap=__cxa_throw,-u,__wrap___cxa_throw")
set(FNTRACE_STATIC_LINK_FLAGS "")
foreach(wrapped dlclose makecontext pthread_setname_np)
  string(APPEND FNTRACE_STATIC_LINK_FLAGS ",--wrap=${wrapped}")
endforeach()
set(FNTRACE_STATIC_LINK_FLAGS "-Wl,--eh-frame-hdr,-u,__wrap_dlclose${FNTRACE_STATIC_LINK_FLAGS}")
