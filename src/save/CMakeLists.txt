find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

add_library(credence_save SHARED)
add_library(credence::save ALIAS credence_save)
credence_sources(credence_save .)
target_include_directories(credence_save PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(credence_save PUBLIC credence PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
