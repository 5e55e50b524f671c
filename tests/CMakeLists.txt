find_package(GTest REQUIRED)
include(GoogleTest)

# Only a test that hangs should reach this, and sanitizers make some ten times slower.
set(timeout 300)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(timeout 1800)
endif()

add_library(narrow_cache OBJECT narrow_cache.cpp)

# tests/FOLDER/*.cpp become the program FOLDER_test.
get_property(folders GLOBAL PROPERTY RELAYOUT_FOLDERS)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE relayout_${folder} narrow_cache GTest::gmock_main)
  target_include_directories(${folder}_test PRIVATE "${PROJECT_SOURCE_DIR}")
  # Optimising test code takes longer than it saves, except where it runs hundreds of sweeps: the
  # linker takes the tests' copies of the JSON templates for the operator's code too.
  if(NOT folder STREQUAL "controller")
    target_compile_options(${folder}_test PRIVATE $<$<CONFIG:Release>:-O0>)
  endif()
  relayout_precompile(${folder}_test test)
  gtest_discover_tests(${folder}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
                       DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT ${timeout} LABELS ${folder})
endforeach()

# Its cheats are followed from their streams to the verdict.
target_link_libraries(bench_test PRIVATE relayout_decision)

# Forecasts are checked as people read them.
target_link_libraries(forecast_test PRIVATE relayout_cli)

# tests/fuzz/FOLDER_NAME.cpp becomes the program fuzz_FOLDER_NAME. Without libFuzzer it is a test
# that runs its seeds, so that it cannot rot.
add_library(fuzz_replay STATIC fuzz/replay/main.cpp)
target_link_libraries(fuzz_replay PRIVATE relayout_base)
file(GLOB fuzzers CONFIGURE_DEPENDS "fuzz/*.cpp")
foreach(source IN LISTS fuzzers)
  get_filename_component(name "${source}" NAME_WE)
  string(REGEX MATCH "^[a-z]+" folder "${name}")
  add_executable(fuzz_${name} "${source}")
  if(RELAYOUT_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_compile_options(fuzz_${name} PRIVATE -O0)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_replay)
    file(GLOB seeds CONFIGURE_DEPENDS "fuzz/seeds/${name}/*")
    add_test(NAME FuzzSeeds.${name} COMMAND fuzz_${name} ${seeds})
  endif()
  target_link_libraries(fuzz_${name} PRIVATE relayout_${folder})
endforeach()
target_link_libraries(fuzz_report_stored PRIVATE relayout_planner)
