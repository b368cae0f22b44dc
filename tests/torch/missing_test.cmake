# An unusable torch costs only the C++ benchmarker under AUTO, and stops the build under ON.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)

file(REMOVE_RECURSE ${WORK})
file(WRITE ${WORK}/CMakeLists.txt "cmake_minimum_required(VERSION 3.25)
project(trial CXX)
include(\"${MODULE}\")
message(STATUS \"found=[\${FUSESCOPE_TORCH_FOUND}]\")")
set(configure ${CMAKE_COMMAND} -E env PYTHONPATH=${WORK}/site ${CMAKE_COMMAND} -S ${WORK} -B ${WORK}/build
              -G ${GENERATOR} -DCMAKE_CXX_COMPILER=${COMPILER})

function(expect_obstacle python pattern)
  expect(PASS "Building without the C.. benchmarker: ${pattern}.* found=\\[\\]"
         ${configure} -DPython_EXECUTABLE=${python} -DFUSESCOPE_TORCH=AUTO)
  expect(FAIL "cannot be built: ${pattern}" ${configure} -DPython_EXECUTABLE=${python} -DFUSESCOPE_TORCH=ON)
endfunction()

expect(PASS "found=\\[\\]" ${configure} -DPython_EXECUTABLE=${PYTHON} -DFUSESCOPE_TORCH=OFF)

execute_process(COMMAND ${PYTHON} -m venv --without-pip ${WORK}/bare COMMAND_ERROR_IS_FATAL ANY)
expect_obstacle(${WORK}/bare/bin/python ".* has no torch.* --no-build-isolation")

file(WRITE ${WORK}/site/torch/__init__.py "")
file(WRITE ${WORK}/site/torch/version.py "__version__ = '1.2.3'\n")
expect_obstacle(${PYTHON} ".* lacks its C.. headers")

file(WRITE ${WORK}/site/torch/include/torch/csrc/api/include/torch/cuda.h "")
expect_obstacle(${PYTHON} "a trial program does not build against torch 1.2.3")
