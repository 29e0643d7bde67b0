# Loading gRPC and Abseil as some sixty shared libraries takes 15 ms, which is longer than most
# checks. The CLI therefore takes them from their static archives, where the system has those.
# OpenSSL stays shared, so that its security updates apply.

option(PRECISION_FAST_START "Link the CLI with static gRPC, Protocol Buffers and Abseil" ON)

# precision_fast_start(PROGRAM LIBRARIES...) takes all of our libraries that PROGRAM needs.
function(precision_fast_start program)
  if(NOT PRECISION_FAST_START OR PRECISION_SANITIZE OR NOT Protobuf_LIBRARY)
    return()
  endif()
  cmake_path(GET Protobuf_LIBRARY PARENT_PATH folder)
  file(GLOB archives ${folder}/libabsl_*.a)
  foreach(name absl_base grpc++ grpc gpr upb address_sorting re2 cares protobuf icuuc icudata)
    if(NOT EXISTS ${folder}/lib${name}.a)
      message(STATUS "There is no lib${name}.a, so ${program} will use shared libraries")
      return()
    endif()
    list(APPEND archives ${folder}/lib${name}.a)
  endforeach()
  list(TRANSFORM ARGN REPLACE "(.+)" "$<TARGET_FILE:precision_\\1>")
  list(JOIN ARGN "," ours)
  list(JOIN archives "," theirs)
  # The group comes first and resolves every symbol, so the shared libraries after it are dropped.
  get_target_property(others ${program} LINK_LIBRARIES)
  set_target_properties(${program} PROPERTIES LINK_LIBRARIES
    "-Wl,--start-group,${ours},${theirs},--end-group;${others};OpenSSL::SSL;ZLIB::ZLIB")
endfunction()
