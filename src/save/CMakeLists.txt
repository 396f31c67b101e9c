find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

add_library(credence_save SHARED)
add_library(credence::save ALIAS credence_save)
# Each table is large enough by itself, and changes by itself.
file(GLOB tables CONFIGURE_DEPENDS *_kinds.cpp *_table.cpp)
set_source_files_properties(${tables} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
credence_sources(credence_save .)
target_include_directories(credence_save PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(credence_save PUBLIC credence PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
