add_library(fuzz_targets STATIC EXCLUDE_FROM_ALL
  csi.cpp files.cpp images.cpp streams.cpp targets.cpp)
target_link_libraries(fuzz_targets PUBLIC minion::docker minion::executor)

# Only the preset "fuzz" can link this one.
add_executable(fuzz EXCLUDE_FROM_ALL entry.cpp)
target_link_libraries(fuzz PRIVATE fuzz_targets)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
set_target_properties(fuzz PROPERTIES OUTPUT_NAME fuzzer)

add_executable(fuzz_test EXCLUDE_FROM_ALL examples_test.cpp)
target_link_libraries(fuzz_test PRIVATE fuzz_targets test_support)
target_compile_options(fuzz_test PRIVATE -O0 -U_FORTIFY_SOURCE)
set_target_properties(fuzz fuzz_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
add_dependencies(unit_tests fuzz_test)
add_test(NAME fuzz COMMAND fuzz_test)
