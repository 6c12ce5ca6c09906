# Each folder here tests the library of the same name, as the program NAME_test. None is part of
# the default build; the target unit_tests builds them all.

add_custom_target(unit_tests)

add_library(test_support STATIC EXCLUDE_FROM_ALL
  support/last_release.cpp support/main.cpp support/temp_dir.cpp)
target_compile_definitions(test_support PRIVATE
  MINION_LAST_RELEASE_DIR="${PROJECT_SOURCE_DIR}/test/released/d5f5827")
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC minion::base GTest::gmock)

file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(REMOVE_ITEM folders CMakeLists.txt support)
foreach(name IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_test EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${name}_test PRIVATE minion::${name} test_support)
  # GoogleTest's headers cost more than most tests do, so a program's files compile in batches.
  set_target_properties(${name}_test PROPERTIES
    UNITY_BUILD ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  target_compile_options(${name}_test PRIVATE -O0 -U_FORTIFY_SOURCE
    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  add_dependencies(unit_tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

target_link_libraries(executor_test PRIVATE minion::fakes)
target_sources(scheduler_test PRIVATE ${PROJECT_SOURCE_DIR}/docs/examples/licence_seats.cpp)
