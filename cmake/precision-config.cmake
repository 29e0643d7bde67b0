# find_package(precision) gives precision::client, for a server, and precision::local, for checks in
# the calling process. Enable C as well as CXX in the project, as gRPC's own package needs it.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_dependency(Protobuf)
endif()
find_dependency(gRPC CONFIG)
find_dependency(absl CONFIG)
find_dependency(fmt CONFIG)
find_dependency(OpenSSL)
find_dependency(ICU COMPONENTS uc)
find_dependency(PkgConfig)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
include(${CMAKE_CURRENT_LIST_DIR}/precision-targets.cmake)
