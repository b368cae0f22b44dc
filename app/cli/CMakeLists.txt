add_executable(fusescope_cli main.cpp commands.cpp installation.cpp progress_bar.cpp)
set_target_properties(fusescope_cli PROPERTIES OUTPUT_NAME fusescope)
target_link_libraries(fusescope_cli PRIVATE fusescope_record fusescope_report)
install(TARGETS fusescope_cli DESTINATION ${FUSESCOPE_NATIVE_DIR})
