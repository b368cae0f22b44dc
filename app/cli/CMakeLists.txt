file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fusescope_cli ${sources})
set_target_properties(fusescope_cli PROPERTIES OUTPUT_NAME fusescope)
target_link_libraries(fusescope_cli PRIVATE fusescope_host fusescope_import fusescope_tune fusescope_repro)
