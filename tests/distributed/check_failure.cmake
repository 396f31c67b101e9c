# One rank throws, hangs or is killed. The launch must end with an error, soon, and the checkpoint must resume.
# Takes LAUNCH (a list: mpiexec, its options and the test program) and FOLDER.
set(ENV{CREDENCE_FOLDER} ${FOLDER})
set(message_of_throw "rank 1 stopped: out of luck")
set(message_of_hang "rank 0 waited 0.5 seconds")

foreach(kind throw hang kill)
  file(REMOVE_RECURSE ${FOLDER})
  file(MAKE_DIRECTORY ${FOLDER})
  set(ENV{CREDENCE_FAILURE} ${kind})
  execute_process(COMMAND ${LAUNCH} --gtest_filter=RankFailure.Happens TIMEOUT 50
                  RESULT_VARIABLE result OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT result MATCHES "^[1-9]" OR NOT output MATCHES ".*${message_of_${kind}}")
    message(FATAL_ERROR "After a ${kind}, the launch gave '${result}':\n${output}")
  endif()
endforeach()
execute_process(COMMAND ${LAUNCH} --gtest_filter=RankFailure.IsResumed TIMEOUT 50 COMMAND_ERROR_IS_FATAL ANY)
