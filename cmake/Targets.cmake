add_library(fusescope_settings INTERFACE)
target_include_directories(fusescope_settings INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(fusescope_settings INTERFACE FMT_HEADER_ONLY FUSESCOPE_VERSION="${PROJECT_VERSION}")
target_compile_options(fusescope_settings INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${FUSESCOPE_WERROR}>:-Werror>
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)  # GCC 12 gives it wrongly for std::string.

# Makes the static library fusescope_NAME from the sources in FOLDER. The other arguments are what it links.
function(fusescope_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
  add_library(fusescope_${name} STATIC ${sources})
  target_link_libraries(fusescope_${name} PUBLIC fusescope_settings ${ARGN})
endfunction()

# Turns the text file a/b.sql into "embedded/b_sql.h", which defines embedded::kBSql.
function(fusescope_embed path)
  cmake_path(GET path FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} name)
  set(constant k)
  string(REGEX MATCHALL "[^_]+" words ${name})
  foreach(word ${words})
    string(SUBSTRING ${word} 0 1 initial)
    string(SUBSTRING ${word} 1 -1 rest)
    string(TOUPPER ${initial} initial)
    string(APPEND constant ${initial}${rest})
  endforeach()
  file(READ ${path} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/embedded/${name}.h @ONLY CONTENT
       "#pragma once\nnamespace fusescope::embedded {\ninline constexpr const char* @constant@ = R\"embedded(@text@)embedded\";\n}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endfunction()
