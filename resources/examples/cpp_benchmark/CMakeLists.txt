# Configure with -DCMAKE_PREFIX_PATH set to the folder of the installed fusescope Python package.
cmake_minimum_required(VERSION 3.25)
project(cpp_benchmark LANGUAGES CXX)

find_package(fusescope REQUIRED)

add_executable(cpp_benchmark main.cpp)
target_link_libraries(cpp_benchmark PRIVATE fusescope::torch)
