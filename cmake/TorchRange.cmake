# The replay and the export use LibTorch's internals, which change between releases.
set(oldest_torch 2.7)
set(newest_torch 2.14)
option(CREDENCE_ALLOW_NEWER_TORCH "Build with a LibTorch newer than any that was tested" OFF)

if(NOT TARGET torch)
  message(FATAL_ERROR "Credence needs LibTorch ${oldest_torch} to ${newest_torch}, and found none. Add its folder to "
                      "CMAKE_PREFIX_PATH, or set CREDENCE_CPU_TORCH to a pip wheel's site-packages/torch.")
endif()
set(found "Credence needs LibTorch ${oldest_torch} to ${newest_torch}, and found ${Torch_VERSION}.")
if(credence_torch_release VERSION_LESS oldest_torch)
  message(FATAL_ERROR "${found}")
elseif(credence_torch_release VERSION_GREATER newest_torch AND NOT CREDENCE_ALLOW_NEWER_TORCH)
  message(FATAL_ERROR "${found} To try it, set CREDENCE_ALLOW_NEWER_TORCH=ON and run the tests.")
endif()
