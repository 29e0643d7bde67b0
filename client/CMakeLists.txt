# The library is in two parts, so that a program that only checks in process needs no gRPC.
precision_library(local
  SOURCES cpp/case.cc cpp/folder_files.cc cpp/local_judge.cc cpp/request.cc
  DEPS precision_check precision_report)
precision_library(client
  SOURCES cpp/client.cc cpp/connection.cc cpp/submission.cc
  DEPS precision_local precision_services)

file(GLOB commands CONFIGURE_DEPENDS cli/*.cc)
list(FILTER commands EXCLUDE REGEX "main.cc$")
precision_library(cli SOURCES ${commands} DEPS precision_client nlohmann_json::nlohmann_json)

add_executable(precision cli/main.cc)
target_link_libraries(precision PRIVATE precision_cli CLI11::CLI11)
precision_fast_start(precision cli ${PRECISION_CLIENT_LIBRARIES})
