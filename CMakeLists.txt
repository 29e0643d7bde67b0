cmake_minimum_required(VERSION 3.25)

file(STRINGS include/precision/version.h version_line REGEX "kVersion")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(precision VERSION ${version} LANGUAGES C CXX
        DESCRIPTION "Judges whether an accelerator kernel's output is numerically right")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/FastStart.cmake)

# precision::client and precision::local are public; the others are what they are made of.
set(PRECISION_CLIENT_LIBRARIES client local check operands report formats standards diagnosis engine
    tensor kernels base services messages)

add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(client)
include(cmake/Install.cmake)
if(PRECISION_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
