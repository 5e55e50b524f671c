find_package(Threads REQUIRED)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS url)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)
# Only the core: the package's CMake file would also ask for its own web server and libcurl.
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
find_library(XXHASH NAMES libxxhash.a xxhash REQUIRED)
find_library(UTF8PROC NAMES libutf8proc.a utf8proc REQUIRED)

# Distributions ship a cpp-httplib that is too old, so scripts/setup installs one.
if(DEFINED ENV{RELAYOUT_TOOLS})
  set(tools "$ENV{RELAYOUT_TOOLS}")
else()
  set(tools "$ENV{HOME}/.cache/relayout")
endif()
find_path(HTTPLIB_INCLUDE httplib.h HINTS "${tools}/httplib/include" REQUIRED)
add_library(httplib INTERFACE)
target_include_directories(httplib SYSTEM INTERFACE "${HTTPLIB_INCLUDE}")
target_link_libraries(httplib INTERFACE OpenSSL::SSL)

# Set for every target, so that all can share the precompiled headers.
add_compile_definitions(CPPHTTPLIB_OPENSSL_SUPPORT CPPHTTPLIB_EXPECT_100_THRESHOLD=0)

find_program(CCACHE ccache)
if(CCACHE AND NOT RELAYOUT_PRECOMPILE)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 "${CCACHE}")
endif()
