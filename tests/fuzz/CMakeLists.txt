# scripts/fuzz builds these with clang and runs them. Elsewhere they replay the files that they are given.
foreach(target import sizes)
  add_executable(fuzz_${target} ${target}_fuzz.cpp $<$<NOT:$<BOOL:${FUSESCOPE_FUZZ}>>:replay.cpp>)
  set_target_properties(fuzz_${target} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(fuzz_${target} PRIVATE fusescope_import fusescope_report fusescope_sweep)
  target_link_options(fuzz_${target} PRIVATE $<$<BOOL:${FUSESCOPE_FUZZ}>:-fsanitize=fuzzer>)
endforeach()

if(FUSESCOPE_FUZZ OR FUSESCOPE_SANITIZE)
  # RapidJSON 1.1 adds an offset to its stack's null pointer before it allocates.
  target_compile_options(fusescope_import PRIVATE -fno-sanitize=pointer-overflow)
endif()

file(GLOB findings CONFIGURE_DEPENDS findings/*)
add_test(NAME fuzz_findings COMMAND fuzz_import ${findings})
