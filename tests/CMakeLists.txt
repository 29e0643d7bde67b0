find_package(GTest CONFIG REQUIRED)
find_package(benchmark CONFIG REQUIRED)

# Tests are built on request, so that `./run serve` does not wait for them.
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
# Some of them get -pthread from gRPC, and all share one precompiled header.
add_compile_options($<$<CONFIG:Release>:-O1> -pthread)

precision_library(test_support SOURCES support/tensors.cc DEPS precision_local GTest::gmock)
precision_precompile(precision_test_support HEADERS <gmock/gmock.h>)

precision_library(fuzz SOURCES fuzz/targets.cc fuzz/seeds.cc
                  DEPS precision_test_support precision_cli precision_access)
# Only this file knows where the checkout is, so ccache can share the others between checkouts.
set_source_files_properties(fuzz/seeds.cc PROPERTIES COMPILE_DEFINITIONS
                            PRECISION_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

# test_folder(FOLDER DEPS...) makes one program of a folder's sources: server/core/base gives
# server_core_base_tests.
function(test_folder folder)
  string(REPLACE / _ name ${folder}_tests)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE precision_test_support ${ARGN} GTest::gmock_main)
  # A precompiled header serves only code that has its flags, and a program would get -fPIE.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${name} PRIVATE -fPIC)
  precision_reuse_precompiled(precision_test_support ${name})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

foreach(folder base kernels tensor engine standards diagnosis operands check)
  test_folder(server/core/${folder} hwy::hwy)
endforeach()
test_folder(server/core/formats precision_fuzz)
test_folder(server/service/drift precision_drift)
test_folder(server/service/history precision_history precision_goldens precision_metrics)
test_folder(server/service/goldens precision_goldens)
foreach(folder server/service/rpc client/cpp compat)
  test_folder(${folder} precision_daemon precision_client)
endforeach()

add_library(inject MODULE faults/inject.cc)
target_compile_options(inject PRIVATE -fno-sanitize=all)
target_link_options(inject PRIVATE -fno-sanitize=all)
set_target_properties(inject PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(fuzzer fuzz/fuzzer.cc)
target_link_libraries(fuzzer PRIVATE precision_fuzz -fsanitize=fuzzer)

add_executable(kernels_bench bench/kernels_bench.cc)
target_link_libraries(kernels_bench PRIVATE precision_test_support benchmark::benchmark)
add_executable(service_bench bench/service_bench.cc bench/files_bench.cc bench/calls_bench.cc
               bench/history_bench.cc)
target_link_libraries(service_bench PRIVATE precision_test_support precision_daemon precision_client)
