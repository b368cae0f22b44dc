add_library(fusescope_torch SHARED arguments.cpp benchmark.cpp copy.cpp)
target_include_directories(fusescope_torch PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:fusescope/include>)
target_link_libraries(fusescope_torch PUBLIC fusescope::libtorch PRIVATE fusescope_measure fusescope_views)
target_link_options(fusescope_torch PRIVATE LINKER:--exclude-libs,ALL ${FUSESCOPE_NO_UNDEFINED})
# The first path leads from fusescope/_native to a torch in the same site-packages.
# Both make torch's OpenMP library win over the system's, so that the cache flush runs on torch's threads.
set_target_properties(fusescope_torch PROPERTIES
  EXPORT_NAME torch BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../../torch/lib;${FUSESCOPE_TORCH_ROOT}/lib")

include(CMakePackageConfigHelpers)
configure_file(${PROJECT_SOURCE_DIR}/cmake/fusescopeConfig.cmake.in fusescopeConfig.cmake @ONLY)
write_basic_package_version_file(fusescopeConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS fusescope_torch EXPORT fusescopeTargets DESTINATION fusescope/_native COMPONENT torch)
install(DIRECTORY include DESTINATION fusescope COMPONENT torch)
install(EXPORT fusescopeTargets NAMESPACE fusescope:: DESTINATION fusescope/cmake COMPONENT torch)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/fusescopeConfig.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/fusescopeConfigVersion.cmake ${PROJECT_SOURCE_DIR}/cmake/LibTorch.cmake
        DESTINATION fusescope/cmake COMPONENT torch)
