add_executable(distributed_tests)
credence_sources(distributed_tests .)
target_link_libraries(distributed_tests PRIVATE test_support test_models credence_save credence_distributed)

# MPICH's launcher, kept to this machine's loopback interface and shared memory.
set(launch ${MPIEXEC_EXECUTABLE} -launcher fork -hosts 127.0.0.1 -iface lo -n)
set(program $<TARGET_FILE:distributed_tests> --gtest_brief=1)
add_test(NAME distributed COMMAND ${launch} 2 ${program} --gtest_filter=-RankFailure.*)
add_test(NAME distributed_three COMMAND ${launch} 3 ${program} --gtest_filter=Ranks.MatchWithEven*:Ranks.OneRanks*)
add_test(NAME distributed_failure
         COMMAND ${CMAKE_COMMAND} "-DLAUNCH=${launch};2;${program}" -DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/failure -P
                 ${CMAKE_CURRENT_SOURCE_DIR}/check_failure.cmake)
set_tests_properties(distributed distributed_three distributed_failure PROPERTIES
                     ENVIRONMENT "OMP_NUM_THREADS=1;UCX_TLS=self,sm;MPIR_CVAR_CH4_NETMOD=ucx" TIMEOUT 600)
