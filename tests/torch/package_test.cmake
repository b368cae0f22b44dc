# Installs the package, moves it, and builds and runs the example against it.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)

file(REMOVE_RECURSE ${WORK})
expect(PASS "fusescope/_native/libfusescope_torch.so"
       ${CMAKE_COMMAND} --install ${BUILD} --component torch --prefix ${WORK}/staged)
file(RENAME ${WORK}/staged ${WORK}/site)
set(configure ${CMAKE_COMMAND} -S ${EXAMPLE} -G ${GENERATOR} -DCMAKE_PREFIX_PATH=${WORK}/site/fusescope
              -DCMAKE_CXX_COMPILER=${COMPILER} "-DCMAKE_CXX_FLAGS=${FLAGS}")

# A torch beside the package comes first, and is refused if it is another release.
file(WRITE ${WORK}/site/torch/include/ATen/core/ivalue.h "")
file(WRITE ${WORK}/site/torch/version.py "__version__ = '1.2.3+cpu'\n")
expect(FAIL "was built for torch .* holds 1.2.3" ${configure} -B ${WORK}/mismatch)
file(REMOVE_RECURSE ${WORK}/site/torch)

expect(PASS "Generating done" ${configure} -B ${WORK}/example)
expect(PASS "Linking" ${CMAKE_COMMAND} --build ${WORK}/example)
expect(PASS "device: (cpu|cuda:0) .*cold quantile 0.50: [0-9.]+ us .*kernels:" ${WORK}/example/cpp_benchmark)
