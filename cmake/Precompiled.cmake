# With FUSESCOPE_PCH, the headers that nearly every folder needs are parsed once for the core and once for the app.

set(fusescope_common_headers <algorithm> <array> <chrono> <cmath> <filesystem> <fstream> <functional> <map> <memory>
    <optional> <set> <string> <variant> <vector> <fmt/format.h> <nlohmann/json.hpp>)

function(fusescope_precompiled_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "HEADERS;LINK")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/pch_autogen/${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/generated/pch_autogen/${name}.cpp)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${name} PRIVATE fusescope_settings ${given_LINK})
  target_precompile_headers(${name} PRIVATE ${fusescope_common_headers} ${given_HEADERS})
endfunction()

# A target can use them only if its flags are the same. OpenMP changes those, and so does the tests' -O0.
function(fusescope_use_precompiled_headers folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    if(target MATCHES "^fusescope_(ui_(widgets|pages)|gui)$" OR (FUSESCOPE_SANITIZE AND target MATCHES "^ui_.*_test$"))
      target_precompile_headers(${target} REUSE_FROM fusescope_app_headers)
    elseif(target MATCHES "^fusescope_" AND NOT target MATCHES "_(measure|capi|settings|divert|inherit)$")
      target_precompile_headers(${target} REUSE_FROM fusescope_core_headers)
    endif()
  endforeach()
endfunction()

fusescope_precompiled_headers(fusescope_core_headers)
fusescope_use_precompiled_headers(core)
fusescope_use_precompiled_headers(app/cli)
if(Qt6_FOUND)
  fusescope_precompiled_headers(fusescope_app_headers HEADERS <QApplication> <QtCore> <QWidget> LINK Qt6::Widgets)
  fusescope_use_precompiled_headers(ui)
  fusescope_use_precompiled_headers(app/gui)
  if(FUSESCOPE_TESTS)
    fusescope_use_precompiled_headers(tests/ui)
  endif()
endif()
