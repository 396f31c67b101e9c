find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
# PLplot's own CMake package needs its Fortran and Tcl bindings to be present.
find_path(PLPLOT_INCLUDE_DIR plplot/plplot.h REQUIRED)
find_library(PLPLOT_LIBRARY plplot REQUIRED)

add_library(example_canvas MODULE)
credence_sources(example_canvas ATEN_ONLY canvas)
target_include_directories(example_canvas PRIVATE .)
target_include_directories(example_canvas SYSTEM PRIVATE ${PLPLOT_INCLUDE_DIR})
target_link_libraries(example_canvas PRIVATE credence PNG::PNG ${PLPLOT_LIBRARY})

add_library(example_support STATIC)
credence_sources(example_support support)
target_include_directories(example_support PUBLIC .)
target_compile_definitions(example_support PRIVATE CREDENCE_DATA_DIR="${PROJECT_SOURCE_DIR}/data"
                           CREDENCE_CANVAS="$<TARGET_FILE:example_canvas>")
target_link_libraries(example_support PUBLIC credence PRIVATE credence_save CLI11::CLI11 nlohmann_json::nlohmann_json
                      ${CMAKE_DL_LIBS})
add_dependencies(example_support example_canvas)

file(GLOB examples CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  add_executable(example_${name})
  credence_sources(example_${name} ${source})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE credence credence_tables example_support
                        credence_save $<TARGET_NAME_IF_EXISTS:credence_export>)
endforeach()
