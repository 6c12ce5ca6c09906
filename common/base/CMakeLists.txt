minion_library(base PRIVATE ext::boost_json ext::boost_program_options ext::openssl ext::yaml)
# Boost offers vfork only where POSIX still has it, but Linux has it anyway.
set_source_files_properties(program.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_DEFINITIONS "BOOST_POSIX_HAS_VFORK=1;BOOST_PROCESS_USE_STD_FS")
set_source_files_properties(process.cpp PROPERTIES
  COMPILE_DEFINITIONS MINION_VERSION="${PROJECT_VERSION}")
