cmake_minimum_required(VERSION 3.21)
project(saxpy LANGUAGES HIP)

add_executable(saxpy saxpy.hip)

find_package(sqtt REQUIRED)
sqtt_instrument(saxpy --instrument-functions 1 --include-files *saxpy.hip)
