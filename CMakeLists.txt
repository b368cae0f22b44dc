cmake_minimum_required(VERSION 3.25)
project(fusescope VERSION 0.1.0 LANGUAGES C CXX)

option(FUSESCOPE_TESTS "Build the C++ tests" OFF)
option(FUSESCOPE_WERROR "Treat warnings as errors" OFF)
set(FUSESCOPE_GUI AUTO CACHE STRING "Build the desktop app: ON, OFF, or AUTO if Qt 6 is found")
set(FUSESCOPE_TORCH AUTO CACHE STRING "Build the C++ benchmarker: ON, OFF, or AUTO if Python has a usable torch")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The programs and the library are installed inside the Python package, which finds them there.
set(FUSESCOPE_NATIVE_DIR fusescope/_native)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include(cmake/Torch.cmake)

add_subdirectory(core)
add_subdirectory(app/cli)
if(Qt6_FOUND)
  add_subdirectory(ui)
  add_subdirectory(app/gui)
endif()
if(FUSESCOPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

install(DIRECTORY resources/examples resources/samples DESTINATION fusescope/resources OPTIONAL
        PATTERN __pycache__ EXCLUDE)
