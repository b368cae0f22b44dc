set(CMAKE_AUTOMOC ON)

foreach(name window command)
  add_executable(ui_${name}_test ${name}_test.cpp)
  target_link_libraries(ui_${name}_test PRIVATE fusescope_test_settings fusescope_store Qt6::Test)
  target_compile_options(ui_${name}_test PRIVATE -O0)
  add_test(NAME ui_${name} COMMAND ui_${name}_test)
endforeach()

target_link_libraries(ui_window_test PRIVATE fusescope_ui_pages)
set_tests_properties(ui_window PROPERTIES ENVIRONMENT QT_QPA_PLATFORM=offscreen)

target_link_libraries(ui_command_test PRIVATE Qt6::Gui)
target_compile_definitions(ui_command_test PRIVATE FUSESCOPE_GUI_PROGRAM="$<TARGET_FILE:fusescope_gui>")
add_dependencies(ui_command_test fusescope_gui)
