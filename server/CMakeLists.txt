# Each folder is one library, and depends only on those before it.
function(server_folder name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  precision_library(${name} SOURCES ${sources} DEPS ${ARGN})
endfunction()

set(json $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# What a client needs to check in its own process.
server_folder(base absl::status absl::statusor absl::synchronization absl::time fmt::fmt
              spdlog::spdlog OpenSSL::Crypto)
server_folder(kernels)
target_link_libraries(precision_kernels PRIVATE $<BUILD_INTERFACE:hwy::hwy>)
server_folder(tensor precision_base precision_kernels)
server_folder(formats precision_tensor ZLIB::ZLIB ${json})
server_folder(engine precision_tensor Threads::Threads)
server_folder(standards precision_engine precision_messages)
server_folder(diagnosis precision_engine precision_messages)
server_folder(check precision_formats precision_standards precision_diagnosis)
server_folder(pages precision_tensor precision_messages)
precision_embed(precision_pages kStyleSheet ${CMAKE_CURRENT_SOURCE_DIR}/pages/style.css)

# What only the server needs.
server_folder(history precision_tensor precision_messages SQLite::SQLite3 PostgreSQL::PostgreSQL)
server_folder(goldens precision_tensor)
server_folder(access precision_base OpenSSL::SSL)
server_folder(metrics precision_tensor precision_messages prometheus-cpp::core)
server_folder(web precision_access precision_history precision_pages PkgConfig::httplib)
precision_embed(precision_web kChartLibrary ${CHART_JS})
precision_embed(precision_web kChartScript ${CMAKE_CURRENT_SOURCE_DIR}/web/charts.js)
server_folder(rpc precision_check precision_history precision_goldens precision_access
              precision_metrics precision_services gRPC::grpc++_reflection)
server_folder(daemon precision_rpc precision_web CLI11::CLI11)

add_executable(precisiond main.cc)
target_link_libraries(precisiond PRIVATE precision_daemon)
