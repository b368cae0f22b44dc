# These are preloaded into other people's processes, so they need nothing but the C library, and are never sanitized.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
foreach(name divert inherit)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(fusescope_${name} SHARED ${sources})
  set_target_properties(fusescope_${name} PROPERTIES LINKER_LANGUAGE C UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(fusescope_${name} PRIVATE fusescope_settings)
  # The wrapper of dlopen needs a tail call, whatever the build type.
  target_compile_options(fusescope_${name} PRIVATE
    -O2 -fno-exceptions -fno-threadsafe-statics -ftls-model=initial-exec -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
  target_link_options(fusescope_${name} PRIVATE LINKER:--as-needed,--no-undefined,-z,now)
endforeach()
# Another library's constructor may write a file.
target_link_options(fusescope_divert PRIVATE LINKER:-z,initfirst)
