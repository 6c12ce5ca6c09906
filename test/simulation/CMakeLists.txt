file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(simulate EXCLUDE_FROM_ALL ${sources})
target_link_libraries(simulate PRIVATE minion::fakes minion::minion minion::scheduler)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
add_dependencies(unit_tests simulate)
# A build without optimisation is too slow for more.
add_test(NAME simulation COMMAND simulate --seeds=$<IF:$<CONFIG:Release>,500,25>)
