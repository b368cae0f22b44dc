add_executable(torch_tests benchmark_test.cpp)
target_link_libraries(torch_tests PRIVATE fusescope_settings fusescope_torch GTest::gmock_main)
target_compile_options(torch_tests PRIVATE -O0)
add_test(NAME torch COMMAND torch_tests --gtest_brief=1)

# Only torch_package builds the example. This gives clang-tidy its flags.
add_executable(torch_example EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/resources/examples/cpp_benchmark/main.cpp)
target_link_libraries(torch_example PRIVATE fusescope_torch)

add_test(NAME torch_package COMMAND ${CMAKE_COMMAND}
  -DBUILD=${PROJECT_BINARY_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/package
  -DEXAMPLE=${PROJECT_SOURCE_DIR}/resources/examples/cpp_benchmark
  -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER} "-DFLAGS=${CMAKE_CXX_FLAGS}"
  -P ${CMAKE_CURRENT_SOURCE_DIR}/package_test.cmake)

add_test(NAME torch_missing COMMAND ${CMAKE_COMMAND}
  -DMODULE=${PROJECT_SOURCE_DIR}/cmake/Torch.cmake -DWORK=${CMAKE_CURRENT_BINARY_DIR}/missing
  -DPYTHON=${Python_EXECUTABLE} -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/missing_test.cmake)

set_tests_properties(torch_package torch_missing PROPERTIES LABELS installs)
