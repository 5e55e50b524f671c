# Shares one precompiled header, cmake/precompiled/KIND.h, among the targets that name it.
function(relayout_precompile target kind)
  if(NOT RELAYOUT_PRECOMPILE)
    return()
  endif()
  if(NOT TARGET precompiled_${kind})
    file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/empty.cpp" CONTENT "")
    add_library(precompiled_${kind} OBJECT "${PROJECT_BINARY_DIR}/empty.cpp")
    target_precompile_headers(precompiled_${kind}
                              PRIVATE "${PROJECT_SOURCE_DIR}/cmake/precompiled/${kind}.h")
    target_link_libraries(precompiled_${kind} PRIVATE fmt::fmt spdlog::spdlog
                                                      $<$<STREQUAL:${kind},test>:GTest::gmock>)
  endif()
  target_precompile_headers(${target} REUSE_FROM precompiled_${kind})
endfunction()

# Checks the folder NAME whenever one of its files changes, even a header that only others include.
function(relayout_check_includes name visible)
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckIncludes.cmake")
  set(stamp "${CMAKE_CURRENT_BINARY_DIR}/${name}.includes-checked")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${name}/*.h" "${name}/*.cpp")
  list(JOIN visible "," allowed)
  add_custom_command(
    OUTPUT "${stamp}" DEPENDS ${files} "${script}" VERBATIM
    COMMENT "Checking the includes of ${name}"
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${CMAKE_CURRENT_SOURCE_DIR}" "-DFOLDER=${name}"
            "-DALLOWED=${allowed}" -P "${script}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}")
  target_sources(relayout_${name} PRIVATE "${stamp}")
endfunction()

# Makes the folder NAME a library. Its files may include only the folders that it USES, directly
# or through them, and those must be declared first; so dependencies point one way.
function(relayout_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PRECOMPILE" "USES;LIBRARIES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${name}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(relayout_${name} STATIC ${sources})
  target_include_directories(relayout_${name} PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(relayout_${name} PUBLIC ${arg_LIBRARIES})

  set(visible ${name})
  foreach(used IN LISTS arg_USES)
    get_target_property(inherited relayout_${used} RELAYOUT_VISIBLE)
    list(APPEND visible ${inherited})
    target_link_libraries(relayout_${name} PUBLIC relayout_${used})
  endforeach()
  list(REMOVE_DUPLICATES visible)
  set_target_properties(relayout_${name} PROPERTIES RELAYOUT_VISIBLE "${visible}")
  set_property(GLOBAL APPEND PROPERTY RELAYOUT_FOLDERS ${name})
  relayout_check_includes(${name} "${visible}")

  if(NOT arg_PRECOMPILE)
    set(arg_PRECOMPILE common)
  endif()
  relayout_precompile(relayout_${name} ${arg_PRECOMPILE})
endfunction()

# Compiles FILE into TARGET as `extern const std::string_view relayout::embedded::SYMBOL`.
function(relayout_embed target symbol file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  file(READ "${file}" text)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.cpp")
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
#include <string_view>
namespace relayout::embedded {
extern const std::string_view @symbol@ = R"embedded(@text@)embedded";
}
]])
  target_sources(${target} PRIVATE "${source}")
  set_source_files_properties("${source}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
