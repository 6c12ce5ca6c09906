add_executable(placement EXCLUDE_FROM_ALL placement.cpp)
target_link_libraries(placement PRIVATE minion::scheduler)
set_target_properties(placement PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
add_dependencies(unit_tests placement)
