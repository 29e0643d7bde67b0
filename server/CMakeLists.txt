# Each folder is one library, and depends only on those before it.
function(server_folder name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  precision_library(${name} SOURCES ${sources} DEPS ${ARGN})
endfunction()

server_folder(base absl::status absl::statusor absl::synchronization absl::time fmt::fmt
              spdlog::spdlog OpenSSL::Crypto)
server_folder(kernels hwy::hwy hwy::hwy_contrib)
server_folder(tensor precision_base precision_kernels absl::synchronization)
server_folder(formats precision_tensor ZLIB::ZLIB $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
server_folder(engine precision_tensor Threads::Threads)
server_folder(standards precision_engine precision_messages)
server_folder(diagnosis precision_engine precision_messages)
server_folder(check precision_formats precision_standards precision_diagnosis)
server_folder(access precision_base OpenSSL::SSL)
server_folder(metrics precision_tensor precision_messages prometheus-cpp::core)
server_folder(web precision_access PkgConfig::httplib)
server_folder(rpc precision_check precision_access precision_metrics precision_services)
