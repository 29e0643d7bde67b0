find_package(GTest CONFIG REQUIRED)
find_package(benchmark CONFIG REQUIRED)

# Tests are built on request, so that `./run serve` does not wait for them.
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(tests)
add_compile_options($<$<CONFIG:Release>:-O1>)
add_compile_definitions(PRECISION_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

precision_library(test_support SOURCES support/tensors.cc DEPS precision_check precision_report)

precision_library(fuzz SOURCES fuzz/targets.cc fuzz/seeds.cc
                  DEPS precision_test_support precision_cli precision_access)

# precision_tests(NAME FOLDERS ... DEPS ...) makes one program of the sources in some folders.
function(precision_tests name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;DEPS" ${ARGN})
  list(TRANSFORM ARG_FOLDERS APPEND "/*.cc")
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE precision_test_support ${ARG_DEPS} GTest::gmock_main)
  precision_precompile(${name} HEADERS <gmock/gmock.h>)
  add_dependencies(tests ${name})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# The first has no gRPC in it, whose system build ThreadSanitizer cannot see into.
precision_tests(engine_tests FOLDERS kernels tensor engine threads DEPS hwy::hwy precision_history precision_goldens precision_metrics)
precision_tests(service_tests
  FOLDERS base formats standards diagnosis check history goldens rpc client compat
  DEPS precision_daemon precision_fuzz)

add_library(inject MODULE faults/inject.cc)
target_compile_options(inject PRIVATE -fno-sanitize=all)
target_link_options(inject PRIVATE -fno-sanitize=all)
set_target_properties(inject PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(tests inject precision precisiond engine_module)

add_executable(fuzzer fuzz/fuzzer.cc)
target_link_libraries(fuzzer PRIVATE precision_fuzz -fsanitize=fuzzer)

add_executable(kernels_bench bench/kernels_bench.cc)
target_link_libraries(kernels_bench PRIVATE precision_test_support benchmark::benchmark)
add_executable(service_bench bench/service_bench.cc bench/files_bench.cc bench/calls_bench.cc
               bench/history_bench.cc)
target_link_libraries(service_bench PRIVATE precision_test_support precision_daemon)
