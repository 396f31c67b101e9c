find_package(Arrow REQUIRED)
find_package(Iconv REQUIRED)

add_library(credence_tables SHARED)
add_library(credence::tables ALIAS credence_tables)
credence_sources(credence_tables ATEN_ONLY .)
target_include_directories(credence_tables PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(credence_tables PUBLIC credence PRIVATE Arrow::arrow_shared Iconv::Iconv)
