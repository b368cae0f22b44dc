# Describes the LibTorch inside a torch package. Used by the build and by the installed CMake package.

# Gives the release, such as 2.11.0, without the suffix that tells CPU and CUDA builds apart.
function(fusescope_torch_version root result)
  file(STRINGS ${root}/version.py line REGEX "^__version__")
  string(REGEX MATCH "[0-9][0-9a-z.]*" version "${line}")
  set(${result} ${version} PARENT_SCOPE)
endfunction()

# Defines fusescope::libtorch.
function(fusescope_import_libtorch root)
  add_library(fusescope::libtorch INTERFACE IMPORTED)
  target_include_directories(fusescope::libtorch INTERFACE ${root}/include ${root}/include/torch/csrc/api/include)
  target_compile_definitions(fusescope::libtorch INTERFACE _GLIBCXX_USE_CXX11_ABI=1)
  target_compile_features(fusescope::libtorch INTERFACE cxx_std_20)
  # No symbol comes from libtorch.so, but loading it is what registers the CUDA backend.
  target_link_libraries(fusescope::libtorch INTERFACE
    -Wl,--push-state,--no-as-needed ${root}/lib/libtorch.so -Wl,--pop-state
    ${root}/lib/libtorch_cpu.so ${root}/lib/libc10.so)
endfunction()
