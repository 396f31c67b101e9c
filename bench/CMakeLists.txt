find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(bench_steps)
credence_sources(bench_steps steps.cpp)
set_target_properties(bench_steps PROPERTIES OUTPUT_NAME steps)
target_link_libraries(bench_steps PRIVATE credence credence_export hwy::hwy CLI11::CLI11)

add_executable(bench_libtorch_alone)
credence_sources(bench_libtorch_alone libtorch_alone.cpp)
set_target_properties(bench_libtorch_alone PROPERTIES OUTPUT_NAME libtorch_alone)
target_link_libraries(bench_libtorch_alone PRIVATE torch fmt::fmt)

# What ./run bench matrix runs. The suites join it below.
add_custom_target(bench_matrix)
add_dependencies(bench_matrix bench_libtorch_alone example_air_passengers example_faithful example_flow
                 example_motorcycle example_spiral example_tadpoles example_vae)

add_executable(bench_memory)
credence_sources(bench_memory memory.cpp)
set_target_properties(bench_memory PROPERTIES OUTPUT_NAME memory)
target_link_libraries(bench_memory PRIVATE credence CLI11::CLI11)

if(CREDENCE_BUILD_TESTS)
  add_executable(bench_families)
  credence_sources(bench_families families.cpp)
  set_target_properties(bench_families PROPERTIES OUTPUT_NAME families)
  target_link_libraries(bench_families PRIVATE catalogue CLI11::CLI11)
endif()

file(GLOB suites CONFIGURE_DEPENDS suites/*.cpp)
foreach(source IN LISTS suites)
  cmake_path(GET source STEM name)
  add_executable(bench_${name})
  credence_sources(bench_${name} ${source})
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(bench_${name} PRIVATE . ${PROJECT_SOURCE_DIR}/examples)
  target_compile_definitions(bench_${name} PRIVATE CREDENCE_DATA_DIR="${PROJECT_SOURCE_DIR}/data")
  target_link_libraries(bench_${name} PRIVATE credence::credence credence_tables nlohmann_json::nlohmann_json)
  add_dependencies(bench_matrix bench_${name})
endforeach()
