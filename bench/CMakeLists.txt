find_package(CLI11 REQUIRED)

add_executable(bench_steps)
credence_sources(bench_steps steps.cpp)
set_target_properties(bench_steps PROPERTIES OUTPUT_NAME steps)
target_link_libraries(bench_steps PRIVATE credence credence_export hwy::hwy CLI11::CLI11)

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
