set(CMAKE_AUTOMOC ON)

file(GLOB ui_tests CONFIGURE_DEPENDS *_test.cpp)
foreach(source ${ui_tests})
  cmake_path(GET source STEM name)
  add_executable(ui_${name} ${source})
  target_link_libraries(ui_${name} PRIVATE fusescope_test_settings fusescope_ui_pages Qt6::Test)
  target_compile_definitions(ui_${name} PRIVATE FUSESCOPE_PYTHON="${Python_EXECUTABLE}")
  add_test(NAME ui_${name} COMMAND ui_${name})
  set_tests_properties(ui_${name} PROPERTIES ENVIRONMENT QT_QPA_PLATFORM=offscreen)
endforeach()

target_compile_definitions(ui_command_test PRIVATE FUSESCOPE_GUI_PROGRAM="$<TARGET_FILE:fusescope_gui>")
add_dependencies(ui_command_test fusescope_gui)

foreach(name app_scale timeline_scale)
  add_executable(${name} EXCLUDE_FROM_ALL ../benchmarks/${name}.cpp)
  target_link_libraries(${name} PRIVATE fusescope_test_settings fusescope_ui_pages)
endforeach()
