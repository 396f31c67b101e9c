# How this project's own targets compile. LibTorch's headers dominate the build time, so targets
# share precompiled headers and compile their sources in unity batches. GCC instantiates a precompiled header's templates
# again in every batch, which for torch::nn takes as long as six of our files, and for ATen alone a third of that.

set(CREDENCE_UNITY_BATCH 10 CACHE STRING "The most source files compiled together")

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

function(credence_precompile target)
  file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
  add_library(${target} OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
  credence_compile_options(${target})
  target_link_libraries(${target} PRIVATE torch fmt::fmt OpenMP::OpenMP_CXX)
  target_precompile_headers(${target} PRIVATE ${ARGN} <fmt/format.h> <fmt/ranges.h>)
endfunction()

# Adds files, and every .cpp file in the given folders, to a target that uses LibTorch. ATEN_ONLY says that the target
# has no use for torch::nn.
function(credence_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 given ATEN_ONLY "" "")
  credence_compile_options(${target})
  # Without OpenMP, at::parallel_for compiles to a serial loop.
  target_link_libraries(${target} PRIVATE OpenMP::OpenMP_CXX)
  if(given_ATEN_ONLY)
    target_precompile_headers(${target} REUSE_FROM credence_precompiled_aten)
  else()
    target_precompile_headers(${target} REUSE_FROM credence_precompiled)
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(path IN LISTS given_UNPARSED_ARGUMENTS)
    if(path MATCHES "\\.cpp$")
      target_sources(${target} PRIVATE ${path})
      continue()
    endif()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${path}/*.cpp)
    target_sources(${target} PRIVATE ${sources})
    credence_share_out(${path} ${sources})
  endforeach()
endfunction()

# Puts a folder's sources into the fewest batches, of nearly equal size.
function(credence_share_out path)
  set(sources "")
  foreach(source IN LISTS ARGN)
    get_source_file_property(is_alone ${source} SKIP_UNITY_BUILD_INCLUSION)
    if(NOT is_alone)
      list(APPEND sources ${source})
    endif()
  endforeach()
  list(LENGTH sources count)
  math(EXPR batches "(${count} + ${CREDENCE_UNITY_BATCH} - 1) / ${CREDENCE_UNITY_BATCH}")
  string(MAKE_C_IDENTIFIER ${path} folder)
  set(index 0)
  foreach(source IN LISTS sources)
    math(EXPR batch "${index} * ${batches} / ${count}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
    math(EXPR index "${index} + 1")
  endforeach()
endfunction()

# Marks hot loops that see no LibTorch header: optimising them fully costs little build time. Call it first, so
# that they take no place in a batch.
function(credence_plain_loops)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON
                              COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-math-errno")
endfunction()
