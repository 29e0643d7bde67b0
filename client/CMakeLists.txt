# The library is in two parts, so that a program that only checks in process needs no gRPC.
precision_library(local
  SOURCES cpp/case.cc cpp/folder_files.cc cpp/local_judge.cc cpp/request.cc
  DEPS precision_check precision_report)
precision_library(client
  SOURCES cpp/client.cc cpp/connection.cc cpp/kept_inputs.cc cpp/lane_set.cc cpp/submission.cc
          cpp/uploads.cc
  DEPS precision_local precision_services)

# Python's package precision_engine, in build/python. scripts/make_wheels.py adds its libraries.
add_library(engine_module MODULE engine/module.cc engine/lent_array.cc)
target_link_libraries(engine_module PRIVATE precision_check precision_report dlpack::dlpack)
target_link_options(engine_module PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/engine/exports.map)
set(package ${PROJECT_BINARY_DIR}/python/precision_engine)
set_target_properties(engine_module PROPERTIES OUTPUT_NAME precision_engine
  LIBRARY_OUTPUT_DIRECTORY ${package})
configure_file(engine/precision_engine/__init__.py ${package}/__init__.py @ONLY)

file(GLOB commands CONFIGURE_DEPENDS cli/*.cc)
list(FILTER commands EXCLUDE REGEX "main.cc$")
precision_library(cli SOURCES ${commands} DEPS precision_client nlohmann_json::nlohmann_json)

add_executable(precision cli/main.cc)
target_link_libraries(precision PRIVATE precision_cli CLI11::CLI11)
precision_fast_start(precision cli ${PRECISION_CLIENT_LIBRARIES})

precision_precompile(precision_cli precision_client HEADERS <precision/v1/history.pb.h>)
precision_reuse_precompiled(precision_tensor precision_local)
