# Fails when a file in ROOT/FOLDER includes one of ours outside the comma-separated folders ALLOWED.
string(REPLACE "," "|" allowed "${ALLOWED}")
set(directive "^[ \t]*#[ \t]*include[ \t]*([\"<])([^\">]+)")
file(GLOB_RECURSE files RELATIVE "${ROOT}" "${ROOT}/${FOLDER}/*.h" "${ROOT}/${FOLDER}/*.cpp")
foreach(file IN LISTS files)
  file(STRINGS "${ROOT}/${file}" lines REGEX "${directive}")
  foreach(line IN LISTS lines)
    if(NOT line MATCHES "${directive}")
      continue() # what follows a semicolon in a comment
    endif()
    cmake_path(SET included NORMALIZE "${CMAKE_MATCH_2}")
    if(CMAKE_MATCH_1 STREQUAL "<" AND NOT EXISTS "${ROOT}/${included}")
      continue() # a library's header
    endif()
    if(NOT included MATCHES "^(${allowed})/")
      message(SEND_ERROR " ${file} includes ${included}, but ${FOLDER} may use only ${ALLOWED}")
    endif()
  endforeach()
endforeach()
