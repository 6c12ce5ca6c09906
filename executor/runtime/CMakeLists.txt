minion_library(runtime
  USES minion::cgroups minion::contract minion::instance minion::net
  PRIVATE minion::logrotate
  EXCLUDE docker/ pause/)
add_subdirectory(docker)

# It runs in containers, with no C library, and the runtime carries it as data.
add_executable(minion_pause pause/main.cpp)
target_compile_options(minion_pause PRIVATE -Os -Wall -Wextra -Werror -ffreestanding -fno-pie
  -fno-exceptions -fno-stack-protector -fno-asynchronous-unwind-tables)
target_link_options(minion_pause PRIVATE -nostdlib -static -no-pie -s -Wl,--build-id=none)
set_target_properties(minion_pause PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_dependencies(minion_runtime minion_pause)
set_source_files_properties(pause_program.cpp PROPERTIES
  COMPILE_DEFINITIONS MINION_PAUSE_PATH="${CMAKE_CURRENT_BINARY_DIR}/minion_pause"
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/minion_pause)
