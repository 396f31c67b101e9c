# A user's project. It finds an installed Credence, or fetches one if CREDENCE_GIT names a repository.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(CREDENCE_GIT)
  include(FetchContent)
  FetchContent_Declare(credence GIT_REPOSITORY ${CREDENCE_GIT} GIT_TAG main SYSTEM)
  FetchContent_MakeAvailable(credence)
else()
  find_package(credence 0.2 REQUIRED COMPONENTS ${COMPONENTS})
endif()

add_executable(motorcycle motorcycle.cpp)
target_link_libraries(motorcycle PRIVATE credence::credence)

if(TARGET credence::tables)
  add_executable(table table.cpp)
  target_link_libraries(table PRIVATE credence::tables)
endif()
