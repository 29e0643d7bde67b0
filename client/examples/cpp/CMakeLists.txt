cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES C CXX)

find_package(precision REQUIRED)
add_executable(example main.cc)
target_link_libraries(example PRIVATE precision::client)
