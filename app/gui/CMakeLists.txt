add_executable(fusescope_gui main.cpp)
set_target_properties(fusescope_gui PROPERTIES OUTPUT_NAME fusescope-gui)
target_link_libraries(fusescope_gui PRIVATE fusescope_ui_pages)
install(TARGETS fusescope_gui DESTINATION ${FUSESCOPE_NATIVE_DIR})
