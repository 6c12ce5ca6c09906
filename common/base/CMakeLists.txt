minion_library(base PRIVATE ext::boost_json ext::boost_program_options ext::openssl ext::yaml)
set_source_files_properties(process.cpp PROPERTIES
  COMPILE_DEFINITIONS MINION_VERSION="${PROJECT_VERSION}")
