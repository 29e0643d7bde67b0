# Compiler settings, and the function that declares each library.

option(PRECISION_BUILD_TESTS "Build the tests and benchmarks" ON)
option(PRECISION_WERROR "Treat warnings as errors" OFF)
set(PRECISION_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
include(GNUInstallDirs)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # These settings let other checkouts share the cache, with precompiled headers and with files that
  # were generated a moment ago. No flag or definition may hold the path of the checkout.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
  # Clang writes that path into a precompiled header.
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
    set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
  endif()
endif()

# Verdicts depend on IEEE arithmetic: no fused multiply-add, and never -ffast-math.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-semantic-interposition -Wall -Wextra
                    -Wno-missing-field-initializers -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
# Each library that is loaded takes time, and a wheel must bring it. conda-forge's Highway would also
# need a newer libgcc than an old Linux has.
add_link_options(LINKER:--as-needed)
if(PRECISION_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports faults that do not exist inside std::string (its bug 105329) and StatusOr.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
if(PRECISION_SANITIZE)
  add_compile_options(-fsanitize=${PRECISION_SANITIZE} -fno-sanitize-recover=all -g1
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PRECISION_SANITIZE})
endif()

# precision_library(NAME SOURCES ... [DEPS ...]) declares the static library precision_NAME.
function(precision_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  add_library(precision_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(precision_${name} PUBLIC ${ARG_DEPS})
  target_include_directories(precision_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(precision_${name} PUBLIC cxx_std_20)
  set_target_properties(precision_${name} PROPERTIES EXPORT_NAME ${name})
endfunction()

# precision_precompile(FIRST OTHERS...) makes FIRST precompile cmake/precompiled.h, or the HEADERS
# given too, and the others use that. They must have the same flags.
function(precision_precompile first)
  cmake_parse_arguments(ARG "" "" "HEADERS" ${ARGN})
  # In angle brackets it is found among the include folders, and its path is written nowhere.
  target_precompile_headers(${first} PRIVATE <cmake/precompiled.h> ${ARG_HEADERS})
  precision_reuse_precompiled(${first} ${ARG_UNPARSED_ARGUMENTS})
endfunction()

function(precision_reuse_precompiled first)
  foreach(other IN LISTS ARGN)
    target_precompile_headers(${other} REUSE_FROM ${first})
  endforeach()
endfunction()

# precision_embed(TARGET NAME FILE) compiles FILE into TARGET as the string_view precision::NAME.
function(precision_embed target name file)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  set(source ${PROJECT_BINARY_DIR}/generated/${name}.cc)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include <string_view>
namespace precision {
using namespace std::literals;
extern const std::string_view @name@ = "@escaped@"sv;
}
]])
  target_sources(${target} PRIVATE ${source})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endfunction()
