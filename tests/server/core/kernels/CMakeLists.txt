# The kernels and their tests alone, as a project for a cross-compiler: see ./run test-arm.
cmake_minimum_required(VERSION 3.25)
project(kernel_tests LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL SYSTEM)

# Highway's headers suit any CPU, and the others beside them do not.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/highway)
file(CREATE_LINK /usr/include/hwy ${PROJECT_BINARY_DIR}/highway/hwy SYMBOLIC)

file(GLOB sources CONFIGURE_DEPENDS *.cc ../../../../server/core/kernels/*.cc)
add_executable(kernel_tests ${sources})
target_include_directories(kernel_tests PRIVATE ../../../..)
target_include_directories(kernel_tests SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/highway)
target_compile_options(kernel_tests PRIVATE -O2 -DNDEBUG -ffp-contract=off -fno-math-errno)
target_link_libraries(kernel_tests PRIVATE gtest_main)
