# Looks for the torch of the build's Python, and sets FUSESCOPE_TORCH_FOUND if core/torch can be built for it.
# torch's own TorchConfig.cmake is not used, because it demands a CUDA Toolkit.
include(${CMAKE_CURRENT_LIST_DIR}/LibTorch.cmake)

# Sets `obstacle` to the cause and the remedy if a small program does not build against the torch in ROOT.
function(fusescope_try_torch root version)
  set(trial "${root} ${version}")
  if(trial STREQUAL FUSESCOPE_TORCH_PASSED)
    return()
  endif()
  # A function that takes std::string links only if torch has the same ABI as the core.
  try_compile(built
    SOURCE_FROM_CONTENT trial.cpp "#include <ATen/core/ivalue.h>
      int main() { return c10::IValue(c10::Device(std::string(\"cpu\"))).tagKind().empty(); }"
    LINK_LIBRARIES fusescope::libtorch OUTPUT_VARIABLE output NO_CACHE)
  if(built)
    set(FUSESCOPE_TORCH_PASSED "${trial}" CACHE INTERNAL "The torch that passed the trial build")
    return()
  endif()
  set(log ${PROJECT_BINARY_DIR}/torch_trial.log)
  file(WRITE ${log} "${output}")
  set(obstacle "a trial program does not build against torch ${version} in ${root}; see ${log}. Use a \
compiler that this torch supports, and a torch built with the C++11 ABI." PARENT_SCOPE)
endfunction()

function(fusescope_find_torch)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import importlib.util as u; print(u.find_spec('torch').origin)"
    OUTPUT_VARIABLE origin OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  cmake_path(GET origin PARENT_PATH root)
  set(obstacle "")
  if(NOT root)
    set(obstacle "the build's Python (${Python_EXECUTABLE}) has no torch. Install torch first, then pass \
--no-build-isolation to pip, or -DPython_EXECUTABLE to CMake.")
  elseif(NOT EXISTS ${root}/include/torch/csrc/api/include/torch/cuda.h OR NOT EXISTS ${root}/version.py)
    set(obstacle "the torch in ${root} lacks its C++ headers or version.py. Install a complete torch wheel.")
  else()
    fusescope_torch_version(${root} version)
    fusescope_import_libtorch(${root})
    fusescope_try_torch(${root} ${version})
  endif()

  if(NOT obstacle)
    message(STATUS "Building the C++ benchmarker for torch ${version} in ${root}")
    set(FUSESCOPE_TORCH_FOUND TRUE PARENT_SCOPE)
    set(FUSESCOPE_TORCH_ROOT ${root} PARENT_SCOPE)
    set(FUSESCOPE_TORCH_VERSION ${version} PARENT_SCOPE)
  elseif(FUSESCOPE_TORCH STREQUAL AUTO)
    message(STATUS "Building without the C++ benchmarker: ${obstacle}")
  else()
    message(FATAL_ERROR "The C++ benchmarker cannot be built: ${obstacle}")
  endif()
endfunction()

if(FUSESCOPE_TORCH)
  fusescope_find_torch()
endif()
