find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support INTERFACE credence hwy::hwy GTest::gmock_main)

# The tables of models, over which the contract tests run.
add_library(test_models STATIC)
credence_sources(test_models support)
target_link_libraries(test_models PUBLIC test_support)

# The table of distributions, which the benchmarks use too.
add_library(catalogue STATIC)
credence_sources(catalogue catalogue)
set_target_properties(catalogue PROPERTIES UNITY_BUILD OFF)
target_include_directories(catalogue PUBLIC .)
target_link_libraries(catalogue PUBLIC credence PRIVATE nlohmann_json::nlohmann_json)

# One binary for each folder, so that a change rebuilds and runs little.
function(credence_tests part)
  add_executable(${part}_tests)
  credence_sources(${part}_tests ${part})
  target_link_libraries(${part}_tests PRIVATE test_support ${ARGN})
  add_test(NAME ${part} COMMAND ${part}_tests --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

credence_tests(core)
credence_tests(dynamic_mixture catalogue)
credence_tests(ep)
credence_tests(smc)
credence_tests(replay)
credence_tests(bijectors)
credence_tests(distributions catalogue)
credence_tests(layers test_models)
credence_tests(kernels)
credence_tests(gp test_models)
credence_tests(heads)
credence_tests(likelihoods)
credence_tests(variational test_models)
credence_tests(flows test_models)
credence_tests(mcmc)
credence_tests(diagnostics)
credence_tests(vi credence_save)
credence_tests(training test_models)
# GCC sees an uninitialised value in LibTorch's data loader, where there is none.
set(loader_warnings $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
target_compile_options(training_tests PRIVATE ${loader_warnings})
credence_tests(joint)
credence_tests(devices test_models)
credence_tests(partitions)
credence_tests(prediction test_models)
credence_tests(resume test_models credence_save)
credence_tests(mixtures credence_save credence_export)
credence_tests(evidence)
target_include_directories(evidence_tests PRIVATE ${PROJECT_SOURCE_DIR}/examples)
if(TARGET credence_distributed)
  add_subdirectory(distributed)
endif()
credence_tests(models test_models credence_export)

add_executable(saved_predictor)
credence_sources(saved_predictor saved_predictor.cpp)
target_link_libraries(saved_predictor PRIVATE credence_save)
credence_tests(save test_models credence_save catalogue nlohmann_json::nlohmann_json)
credence_sources(save_tests bijectors/table.cpp)
add_dependencies(save_tests saved_predictor)
target_compile_definitions(save_tests PRIVATE CREDENCE_SAVED_PREDICTOR="$<TARGET_FILE:saved_predictor>")

add_executable(stock_loader)
credence_sources(stock_loader stock_loader.cpp)
target_link_libraries(stock_loader PRIVATE torch fmt::fmt)
credence_tests(export test_models credence_export)
# export_tests leaves a file for each model, which LibTorch alone, and each Python in $CREDENCE_TEST_PYTHON, must run.
set(exported ${CMAKE_CURRENT_BINARY_DIR}/exported)
target_compile_definitions(export_tests PRIVATE CREDENCE_EXPORTED="${exported}")
add_test(NAME export_libtorch COMMAND stock_loader ${exported})
add_test(NAME export_python COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/export/each_python ${exported})
set_tests_properties(export PROPERTIES FIXTURES_SETUP exported)
set_tests_properties(export_libtorch export_python PROPERTIES FIXTURES_REQUIRED exported SKIP_RETURN_CODE 77)

if(CREDENCE_BUILD_TABLES)
  credence_tests(tables credence_tables)
  credence_tests(state_space credence_tables credence_save credence_export)
  credence_sources(state_space_tests devices/mock_device.cpp)
  credence_tests(sts credence_tables credence_save credence_export)

  file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
  if(NOT TARGET credence_distributed)
    list(FILTER pages EXCLUDE REGEX "/distributed\\.md$")
  endif()
  list(JOIN pages "," page_list)
  set(snippets ${CMAKE_CURRENT_BINARY_DIR}/doc_snippets.cpp)
  add_custom_command(OUTPUT ${snippets} DEPENDS ${pages} doc_snippets.cmake
                     COMMAND ${CMAKE_COMMAND} -DPAGES=${page_list} -DOUTPUT=${snippets} -P
                             ${CMAKE_CURRENT_SOURCE_DIR}/doc_snippets.cmake)
  add_executable(docs_tests)
  credence_sources(docs_tests ${snippets})
  target_compile_options(docs_tests PRIVATE -Wno-unused-variable -Wno-unused-but-set-variable ${loader_warnings})
  target_link_libraries(docs_tests PRIVATE credence::credence credence_tables GTest::gtest_main
                        $<TARGET_NAME_IF_EXISTS:credence_distributed>)
  # The snippets read data/ and write their files to the working directory.
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/data ${CMAKE_CURRENT_BINARY_DIR}/data SYMBOLIC)
  add_test(NAME docs COMMAND docs_tests --gtest_brief=1)
endif()

if(CREDENCE_BUILD_EXAMPLES)
  # Each file in examples/ here bounds the metrics of the example of its name.
  file(GLOB all_bounds CONFIGURE_DEPENDS examples/*.txt)
  foreach(bounds IN LISTS all_bounds)
    cmake_path(GET bounds STEM name)
    add_test(NAME example_${name}
             COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:example_${name}> -DOUT=${CMAKE_CURRENT_BINARY_DIR}/out/${name}
                     -DPLOT=${name}.png -DBOUNDS=${bounds} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_example.cmake)
  endforeach()
  add_test(NAME example_interrupt COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_interrupt.sh $<TARGET_FILE:example_motorcycle>
                                          ${CMAKE_CURRENT_BINARY_DIR}/out/interrupt)
endif()
