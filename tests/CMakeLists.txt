find_package(GTest REQUIRED)

# One binary for each folder, so that a change rebuilds and runs little.
function(credence_tests part)
  add_executable(${part}_tests)
  credence_sources(${part}_tests ${part})
  target_include_directories(${part}_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${part}_tests PRIVATE credence GTest::gmock_main ${ARGN})
  add_test(NAME ${part} COMMAND ${part}_tests --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

credence_tests(core)
credence_tests(replay hwy::hwy)
if(CREDENCE_BUILD_TABLES)
  credence_tests(tables credence_tables)
endif()
