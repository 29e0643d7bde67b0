# What `cmake --install` and the Debian package hold.

include(CMakePackageConfigHelpers)

install(TARGETS precision precisiond)
install(DIRECTORY include/precision TYPE INCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/precision TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(DIRECTORY proto/precision TYPE INCLUDE)
install(FILES deploy/systemd/precisiond.service DESTINATION lib/systemd/system)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md CHANGELOG.md TYPE DOC)

list(TRANSFORM PRECISION_CLIENT_LIBRARIES PREPEND precision_ OUTPUT_VARIABLE libraries)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/precision)
install(TARGETS ${libraries} EXPORT precision-targets)
install(EXPORT precision-targets NAMESPACE precision:: DESTINATION ${package_dir})
write_basic_package_version_file(precision-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/precision-config.cmake ${PROJECT_BINARY_DIR}/precision-config-version.cmake
        DESTINATION ${package_dir})

file(WRITE ${PROJECT_BINARY_DIR}/completion/precision "eval \"$(precision completion bash)\"\n")
install(FILES ${PROJECT_BINARY_DIR}/completion/precision
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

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
