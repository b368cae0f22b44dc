find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(fusescope_test_settings INTERFACE)
target_compile_definitions(fusescope_test_settings INTERFACE
  FUSESCOPE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data"
  FUSESCOPE_SAMPLE_RUN="${PROJECT_SOURCE_DIR}/resources/samples/llama.fusescope")

file(GLOB core_tests CONFIGURE_DEPENDS core/*_test.cpp)
add_executable(core_tests ${core_tests})
target_link_libraries(core_tests PRIVATE
  fusescope_test_settings fusescope_measure fusescope_host fusescope_import fusescope_tune fusescope_repro fusescope_reduce fusescope_code
  GTest::gmock_main rapidcheck)
target_compile_options(core_tests PRIVATE -O0)  # They build three times faster so.
add_test(NAME core COMMAND core_tests --gtest_brief=1)
set_tests_properties(core PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=300")

# Loaded by tests/gpu/capture_fixtures.py.
add_library(trace_dump SHARED EXCLUDE_FROM_ALL gpu/trace_dump.cpp)
target_link_libraries(trace_dump PRIVATE fusescope_cuda)

add_subdirectory(fuzz)
if(FUSESCOPE_TORCH_FOUND)
  add_subdirectory(torch)
endif()
if(Qt6_FOUND)
  add_subdirectory(ui)
endif()

if(FUSESCOPE_SANITIZE)
  add_custom_target(sanitized_tests DEPENDS core_tests fuzz_import ui_command_test ui_pages_test ui_step_test
                    ui_window_test $<TARGET_NAME_IF_EXISTS:torch_tests>)
endif()
