# Each folder is one library. scripts/check-layers holds them to this order.
function(server_folder folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  cmake_path(GET folder FILENAME name)
  precision_library(${name} SOURCES ${sources} DEPS ${ARGN})
endfunction()

set(json $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# A request in, a report out, with no gRPC, database or socket.
server_folder(core/base absl::status absl::statusor absl::strings absl::synchronization absl::time
              fmt::fmt OpenSSL::Crypto ICU::uc)
server_folder(core/kernels)
target_link_libraries(precision_kernels PRIVATE $<BUILD_INTERFACE:hwy::hwy>)
server_folder(core/tensor precision_base precision_kernels precision_messages)
server_folder(core/formats precision_tensor PkgConfig::isal ${json} absl::flat_hash_map
              absl::flat_hash_set)
server_folder(core/engine precision_tensor Threads::Threads)
server_folder(core/standards precision_engine)
server_folder(core/diagnosis precision_engine)
server_folder(core/operands precision_formats precision_standards)
server_folder(core/check precision_operands precision_diagnosis)
server_folder(core/report precision_standards)
precision_embed(precision_report kStyleSheet ${CMAKE_CURRENT_SOURCE_DIR}/core/report/style.css)

# What surrounds a check.
server_folder(service/runtime precision_base spdlog::spdlog)
server_folder(service/access precision_runtime precision_tensor OpenSSL::SSL)
server_folder(service/database precision_access ${sqlite} PostgreSQL::PostgreSQL)
server_folder(service/records precision_database precision_check precision_report)
server_folder(service/drift precision_records)
server_folder(service/comparison precision_drift)
server_folder(service/searches precision_drift)
server_folder(service/history precision_comparison precision_searches)
server_folder(service/goldens precision_access)
server_folder(service/metrics precision_standards prometheus-cpp::core)
server_folder(service/web precision_goldens precision_history precision_report httplib::httplib)
# Before glibc 2.34, the name lookup that newer releases of httplib use is in a library of its own.
target_link_libraries(precision_web PRIVATE anl)
precision_embed(precision_web kChartLibrary ${CHART_JS})
precision_embed(precision_web kChartScript ${CMAKE_CURRENT_SOURCE_DIR}/service/web/charts.js)
server_folder(service/rpc precision_check precision_report precision_history precision_goldens
              precision_access precision_metrics precision_services gRPC::grpc++_reflection)
server_folder(service/daemon precision_rpc precision_web CLI11::CLI11
              $<TARGET_NAME_IF_EXISTS:absl::log_initialize>)

add_executable(precisiond main.cc)
target_link_libraries(precisiond PRIVATE precision_daemon)

# Unoptimised, Highway's vectors are too slow even for tests.
if(PRECISION_SANITIZE)
  target_compile_options(precision_kernels PRIVATE $<$<CONFIG:None>:-O1>)
endif()

precision_precompile(precision_tensor precision_formats precision_engine precision_standards
  precision_diagnosis precision_operands precision_check precision_report precision_goldens precision_metrics)
precision_precompile(precision_access precision_database precision_records precision_drift
  precision_comparison precision_searches precision_history precision_web
  HEADERS <precision/v1/history.pb.h>)
precision_precompile(precision_rpc HEADERS <grpcpp/grpcpp.h> <precision/v1/history.grpc.pb.h>)
