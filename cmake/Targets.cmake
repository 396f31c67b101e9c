# How this project's own targets compile. LibTorch's headers dominate the build time, so every target
# shares one precompiled header and compiles its sources in small unity batches.

set(CREDENCE_UNITY_BATCH 6 CACHE STRING "Source files compiled together")

find_program(CREDENCE_CCACHE ccache)
if(CREDENCE_CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CREDENCE_CCACHE} base_dir=${PROJECT_SOURCE_DIR}
      sloppiness=pch_defines,time_macros,include_file_mtime,include_file_ctime depend_mode=true)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The libraries mark no symbols for export, so they must not inherit a parent project's hidden visibility.
if(CMAKE_CXX_VISIBILITY_PRESET)
  set(CMAKE_CXX_VISIBILITY_PRESET default)
endif()

function(credence_compile_options target)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
                                             DEFINE_SYMBOL "")
  target_compile_options(${target} PRIVATE -Wall -Wextra -fPIC)
  # Outside the kernels the time goes to LibTorch, so more optimisation would only slow the build.
  if(NOT CMAKE_BUILD_TYPE)
    target_compile_options(${target} PRIVATE -O1)
  endif()
  if(CREDENCE_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all
                                             -fno-omit-frame-pointer -g1)
    # Public, because the run-time library must be in the program.
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  endif()
endfunction()

function(credence_precompile_torch)
  file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
  add_library(credence_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
  credence_compile_options(credence_precompiled)
  target_link_libraries(credence_precompiled PRIVATE torch fmt::fmt OpenMP::OpenMP_CXX)
  target_precompile_headers(credence_precompiled PRIVATE <torch/nn.h> <torch/optim.h> <torch/autograd.h> <torch/utils.h>
                            <fmt/format.h> <fmt/ranges.h>)
endfunction()

# Adds files, and every .cpp file in the given folders, to a target that uses LibTorch.
function(credence_sources target)
  credence_compile_options(${target})
  # Without OpenMP, at::parallel_for compiles to a serial loop.
  target_link_libraries(${target} PRIVATE OpenMP::OpenMP_CXX)
  target_precompile_headers(${target} REUSE_FROM credence_precompiled)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(path IN LISTS ARGN)
    if(path MATCHES "\\.cpp$")
      target_sources(${target} PRIVATE ${path})
      continue()
    endif()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${path}/*.cpp)
    target_sources(${target} PRIVATE ${sources})
    string(MAKE_C_IDENTIFIER ${path} folder)
    set(index 0)
    foreach(source IN LISTS sources)
      math(EXPR batch "${index} / ${CREDENCE_UNITY_BATCH}")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
      math(EXPR index "${index} + 1")
    endforeach()
  endforeach()
endfunction()

# Marks hot loops that see no LibTorch header: optimising them fully costs little build time.
function(credence_plain_loops)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON
                              COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-math-errno")
endfunction()
