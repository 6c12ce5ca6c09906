cmake_minimum_required(VERSION 3.25)
project(minion VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(MINION_STATIC "Link the programs fully statically" ON)
set(MINION_SANITIZERS "" CACHE STRING "The value of -fsanitize=, or nothing")

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(common)
foreach(folder logrotate cgroups static-pods network proxy executor minion scheduler)
  add_subdirectory(${folder})
endforeach()

include(cmake/install.cmake)
include(cmake/package.cmake)

find_package(GTest QUIET CONFIG)
if(TARGET GTest::gmock)
  enable_testing()
  add_subdirectory(test/fakes)
  add_subdirectory(test/unit)
  add_subdirectory(test/simulation)
  add_subdirectory(test/fuzz)
  add_subdirectory(test/bench)
endif()
