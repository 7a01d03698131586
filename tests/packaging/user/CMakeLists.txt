cmake_minimum_required(VERSION 3.13)
project(user C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(PERFRING REQUIRED IMPORTED_TARGET perfring)

add_executable(readme readme.c)
target_link_libraries(readme PkgConfig::PERFRING)
