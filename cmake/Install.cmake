# The installed package and its archive.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/credence)
set(libraries credence)
set(components core)
set(left_out "")
foreach(component IN ITEMS export save tables distributed)
  if(TARGET credence_${component})
    set_target_properties(credence_${component} PROPERTIES EXPORT_NAME ${component})
    list(APPEND libraries credence_${component})
    list(APPEND components ${component})
  else()
    list(APPEND left_out PATTERN ${component} EXCLUDE)
  endif()
endforeach()
set_target_properties(credence PROPERTIES EXPORT_NAME core)
set_target_properties(credence_umbrella PROPERTIES EXPORT_NAME credence)

# The libraries find each other wherever the prefix is moved, and their dependencies where the build found them.
set_target_properties(${libraries} PROPERTIES
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      INSTALL_RPATH_USE_LINK_PATH ON)
set_property(TARGET ${libraries} APPEND PROPERTY INSTALL_RPATH $ORIGIN $ORIGIN/credence)
add_custom_target(credence_libraries)
add_dependencies(credence_libraries ${libraries})

install(TARGETS ${libraries} credence_umbrella EXPORT credenceTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/credence TYPE INCLUDE ${left_out})
install(FILES LICENSE CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/credence)
# Highway's small run-time library goes along, so that a consumer needs nothing but LibTorch and fmt.
get_target_property(highway_type hwy::hwy TYPE)
if(highway_type STREQUAL SHARED_LIBRARY)
  install(IMPORTED_RUNTIME_ARTIFACTS hwy::hwy LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/credence)
endif()

set(dependency_prefixes ${TORCH_INSTALL_PREFIX} ${fmt_DIR})
list(JOIN components ", " component_list)
configure_file(cmake/credenceConfig.cmake.in package/credenceConfig.cmake @ONLY)
# Before 1.0 a minor release may break things.
write_basic_package_version_file(package/credenceConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/credenceConfig.cmake ${PROJECT_BINARY_DIR}/package/credenceConfigVersion.cmake
              cmake/LibTorch.cmake DESTINATION ${package_folder})
install(EXPORT credenceTargets NAMESPACE credence:: DESTINATION ${package_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME
      credence-${PROJECT_VERSION}-torch${credence_torch_release}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  include(CPack)
endif()
