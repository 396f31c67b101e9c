cmake_minimum_required(VERSION 3.25)
project(credence VERSION 0.2.0 DESCRIPTION "Probabilistic layers for LibTorch" LANGUAGES CXX)

option(CREDENCE_BUILD_TABLES "Build credence::tables, the table reader" ${PROJECT_IS_TOP_LEVEL})
option(CREDENCE_BUILD_DISTRIBUTED "Build credence::distributed, if MPI is found" ${PROJECT_IS_TOP_LEVEL})
option(CREDENCE_BUILD_EXAMPLES "Build the examples and benchmarks (needs the tables, CLI11, PLplot, nlohmann_json)"
       ${PROJECT_IS_TOP_LEVEL})
option(CREDENCE_BUILD_TESTS "Build the tests (needs GoogleTest)" ${PROJECT_IS_TOP_LEVEL})
option(CREDENCE_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(CREDENCE_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

include(GNUInstallDirs)
include(cmake/Targets.cmake)

include(cmake/LibTorch.cmake)
include(cmake/TorchRange.cmake)
find_package(OpenMP REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy 1.3 REQUIRED)
find_package(indicators REQUIRED)
find_path(BOOST_MATH_INCLUDE_DIR boost/math/special_functions/gamma.hpp REQUIRED)

credence_precompile(credence_precompiled <torch/nn.h> <torch/optim.h> <torch/autograd.h> <torch/utils.h>)
credence_precompile(credence_precompiled_aten <ATen/ATen.h> <ATen/core/grad_mode.h>)

# The vector kernels see no LibTorch header, so they compile quickly and without the precompiled one.
file(GLOB kernel_sources CONFIGURE_DEPENDS src/simd/*.cpp)
add_library(credence_simd OBJECT ${kernel_sources})
credence_compile_options(credence_simd)
target_compile_options(credence_simd PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2> -fno-math-errno)
if(CREDENCE_SANITIZE)
  # Instrumented kernels compile very slowly, so only the variant for this machine is built.
  target_compile_options(credence_simd PRIVATE -O1 -march=native -DHWY_COMPILE_ONLY_STATIC)
endif()
# On x86 GCC leaves instructions in the order written, and a processor overlaps too few long chains by itself.
set_source_files_properties(src/simd/map.cpp PROPERTIES COMPILE_OPTIONS
                            "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
target_include_directories(credence_simd PRIVATE src)
# Three x86 variants (SSE2, AVX2, AVX-512) cover the gains; arrays of vectors rule out scalable instruction sets.
set(unused_targets HWY_SSSE3 HWY_SSE4 HWY_AVX3_DL HWY_AVX3_ZEN4 HWY_AVX3_SPR HWY_AVX10_2 HWY_ALL_SVE HWY_RVV)
list(JOIN unused_targets "|" unused_targets)
target_compile_definitions(credence_simd PRIVATE "HWY_DISABLED_TARGETS=(${unused_targets})")
target_link_libraries(credence_simd PRIVATE hwy::hwy)

credence_plain_loops(src/diagnostics/chain_statistics.cpp src/diagnostics/pareto_tail.cpp src/partitions/loops/*.cpp
                     src/state_space/scan/*.cpp)

# The parts that know nothing of modules compile more quickly apart.
add_library(credence_tensors OBJECT)
credence_sources(credence_tensors ATEN_ONLY src/core src/replay src/bijectors src/distributions src/diagnostics src/mcmc
                 src/ascent src/ep src/partitions)

add_library(credence SHARED $<TARGET_OBJECTS:credence_simd> $<TARGET_OBJECTS:credence_tensors>)
add_library(credence::core ALIAS credence)
credence_sources(credence src/math src/parameters src/kernels src/means src/flows layers src/model src/training
                 src/prediction src/joint src/vi src/evidence src/smc src/mixtures src/state_space src/sts)
target_compile_features(credence PUBLIC cxx_std_20)
foreach(target IN ITEMS credence_tensors credence)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE src)
  target_include_directories(${target} SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
  target_link_libraries(${target} PUBLIC torch fmt::fmt PRIVATE hwy::hwy indicators::indicators)
endforeach()
# A linker with a sysroot, such as conda's, does not follow a library's run path to its private dependencies.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib OUTPUT_VARIABLE dependency_folders)
if(TARGET torch_cuda)
  target_compile_definitions(credence_tensors PRIVATE CREDENCE_WITH_CUDA)
  target_link_libraries(credence PRIVATE CUDA::nvrtc)
  list(APPEND dependency_folders ${CUDAToolkit_LIBRARY_DIR})
endif()
foreach(folder IN LISTS dependency_folders)
  target_link_options(credence INTERFACE "$<$<PLATFORM_ID:Linux>:LINKER:-rpath-link=${folder}>")
endforeach()

# PyTorch has deprecated TorchScript, so nothing else depends on it.
add_library(credence_export SHARED)
add_library(credence::export ALIAS credence_export)
credence_sources(credence_export src/export)
target_include_directories(credence_export PRIVATE src)
target_link_libraries(credence_export PUBLIC credence)

add_subdirectory(src/save)

# All that <credence/credence.h> declares.
add_library(credence_umbrella INTERFACE)
add_library(credence::credence ALIAS credence_umbrella)
target_link_libraries(credence_umbrella INTERFACE credence credence_export credence_save)

if(CREDENCE_BUILD_TABLES)
  add_subdirectory(src/tables)
endif()
if(CREDENCE_BUILD_DISTRIBUTED)
  add_subdirectory(src/distributed)
endif()
if(CREDENCE_INSTALL)
  include(cmake/Install.cmake)
endif()
if(CREDENCE_BUILD_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()
if(CREDENCE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
