# What `cmake --install` and the Debian package hold. The component "everywhere" is also the
# programs' wheel.

include(CMakePackageConfigHelpers)

install(TARGETS precision precisiond COMPONENT everywhere)
# The manual links to the examples, the protos and the deployment files, so they keep their places.
install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT everywhere)
install(DIRECTORY docs deploy proto TYPE DOC COMPONENT everywhere PATTERN CMakeLists.txt EXCLUDE)
install(DIRECTORY client/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/client COMPONENT everywhere
        USE_SOURCE_PERMISSIONS REGEX "/(node_modules|__pycache__|build)$" EXCLUDE)
# Small images leave out the manual's folder.
install(FILES deploy/prometheus/rules.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/precision
        COMPONENT everywhere)

install(DIRECTORY include/precision TYPE INCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/precision TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(DIRECTORY proto/precision TYPE INCLUDE)
install(FILES deploy/systemd/precisiond.service DESTINATION lib/systemd/system)

list(TRANSFORM PRECISION_CLIENT_LIBRARIES PREPEND precision_ OUTPUT_VARIABLE libraries)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/precision)
install(TARGETS ${libraries} EXPORT precision-targets)
install(EXPORT precision-targets NAMESPACE precision:: DESTINATION ${package_dir})
write_basic_package_version_file(package/precision-config-version.cmake COMPATIBILITY AnyNewerVersion)
if(Protobuf_CONFIG)
  set(protobuf_mode CONFIG)
else()
  set(protobuf_mode MODULE)
endif()
get_target_property(protobuf_includes protobuf::libprotobuf INTERFACE_INCLUDE_DIRECTORIES)
list(GET protobuf_includes 0 protobuf_headers)
file(STRINGS ${protobuf_headers}/google/protobuf/stubs/common.h protobuf_version_line
     REGEX "define GOOGLE_PROTOBUF_VERSION ")
string(REGEX MATCH "[0-9]+" protobuf_number "${protobuf_version_line}")
cmake_path(GET protobuf_headers PARENT_PATH dependencies_prefix)
foreach(name precision-config.cmake precision-dependencies.cmake)
  configure_file(cmake/${name}.in package/${name} @ONLY)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
install(FILES cmake/probe.cc DESTINATION ${package_dir})

file(WRITE ${PROJECT_BINARY_DIR}/completion/precision "eval \"$(precision completion bash)\"\n")
install(FILES ${PROJECT_BINARY_DIR}/completion/precision
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT everywhere)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The precision developers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For building against the C++ library.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libgrpc++-dev, libprotobuf-dev, protobuf-compiler-grpc, \
libabsl-dev, libspdlog-dev, libssl-dev, libc-ares-dev, libre2-dev, zlib1g-dev, libisal-dev, \
libicu-dev, pkg-config")
include(CPack)
