# Finds LibTorch, for the build and for the installed package. Gives the target `torch` and the variable Torch_VERSION.

# The CMake package in PyPI's wheel insists on a CUDA toolkit, even for a program that never uses a GPU.
set(CREDENCE_CPU_TORCH "" CACHE PATH "A pip wheel's torch folder: link its CPU libraries alone, with no CUDA toolkit")

function(credence_import_cpu_torch folder)
  set(version_file ${folder}/share/cmake/Torch/TorchConfigVersion.cmake)
  if(NOT EXISTS ${version_file})
    message(FATAL_ERROR "CREDENCE_CPU_TORCH is ${folder}, but must be PyTorch's own folder, site-packages/torch.")
  endif()
  include(${version_file})
  set(Torch_VERSION ${PACKAGE_VERSION} PARENT_SCOPE)
  if(NOT TARGET torch)
    add_library(torch INTERFACE IMPORTED)
    target_include_directories(torch INTERFACE ${folder}/include ${folder}/include/torch/csrc/api/include)
    target_link_libraries(torch INTERFACE ${folder}/lib/libtorch_cpu.so ${folder}/lib/libc10.so)
  endif()
endfunction()

if(CREDENCE_CPU_TORCH)
  credence_import_cpu_torch(${CREDENCE_CPU_TORCH})
else()
  find_package(Torch QUIET)
endif()
string(REGEX MATCH "^[0-9]+\\.[0-9]+" credence_torch_release "${Torch_VERSION}")
