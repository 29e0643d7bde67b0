set(out ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${out})
file(GLOB protos CONFIGURE_DEPENDS precision/v1/*.proto)
foreach(proto IN LISTS protos)
  cmake_path(GET proto STEM name)
  set(stem ${out}/precision/v1/${name})
  list(APPEND messages ${stem}.pb.cc ${stem}.pb.h)
  list(APPEND services ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
endforeach()

add_custom_command(
  OUTPUT ${messages} ${services}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${out} --grpc_out=${out}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${protos}
  DEPENDS ${protos}
  COMMENT "Generating the API")
add_custom_target(precision_generated DEPENDS ${messages} ${services})

precision_library(messages SOURCES ${messages} DEPS protobuf::libprotobuf)
target_include_directories(precision_messages SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
add_dependencies(precision_messages precision_generated)
precision_library(services SOURCES ${services} DEPS precision_messages gRPC::grpc++)
