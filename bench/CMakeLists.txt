find_package(CLI11 REQUIRED)

add_executable(bench_steps)
credence_sources(bench_steps steps.cpp)
set_target_properties(bench_steps PROPERTIES OUTPUT_NAME steps)
target_link_libraries(bench_steps PRIVATE credence credence_export hwy::hwy CLI11::CLI11)
