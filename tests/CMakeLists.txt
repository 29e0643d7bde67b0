find_package(GTest CONFIG REQUIRED)
find_package(benchmark CONFIG REQUIRED)

# Tests are built on request, so that `./run serve` does not wait for them.
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(tests)
add_compile_options(-O1)
add_compile_definitions(PRECISION_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

precision_library(test_support SOURCES support/tensors.cc DEPS precision_check)

add_executable(kernels_bench bench/kernels_bench.cc)
target_link_libraries(kernels_bench PRIVATE precision_test_support benchmark::benchmark)
add_executable(service_bench bench/service_bench.cc bench/files_bench.cc bench/calls_bench.cc)
target_link_libraries(service_bench PRIVATE precision_test_support precision_daemon)
