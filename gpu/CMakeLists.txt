# libfntrace-cuda.so. It needs CUDA's headers to build, and finds CUPTI at run time.

set(homes ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH)
set(folders include extras/CUPTI/include targets/x86_64-linux/include targets/sbsa-linux/include)
foreach(header cupti_activity.h cuda.h nvtx3/nvToolsExt.h)
  string(MAKE_C_IDENTIFIER FNTRACE_FOLDER_OF_${header} variable)
  find_path(${variable} ${header} HINTS ${homes} PATHS /usr/local/cuda PATH_SUFFIXES ${folders})
  list(APPEND cuda_folders ${${variable}})
endforeach()
if(FNTRACE_FOLDER_OF_cuda_h)
  file(STRINGS ${FNTRACE_FOLDER_OF_cuda_h}/cuda.h version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" version "${version}")
endif()
option(FNTRACE_CUDA "Build the CUDA collector if CUDA's headers are found" ON)
if(NOT FNTRACE_CUDA OR cuda_folders MATCHES NOTFOUND OR version LESS 12000)
  message(NOTICE "fntrace: the CUDA collector is left out. It needs the headers of CUDA 12 or 13, "
    "with CUPTI and NVTX; set CUDA_HOME to where they are.")
  return()
endif()

add_runtime_module(fntrace-cuda
  buffers.c calls.c clock.c collector.c correlation.c library.c mirror.c nvtx.c records.c
  ../format/record.c)
target_include_directories(fntrace-cuda SYSTEM PRIVATE ${cuda_folders})
