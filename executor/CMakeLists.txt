add_subdirectory(runtime)

file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} runtime/*.cpp)
minion_library(executor
  USES minion::contract minion::network minion::runtime minion::static_pods
  PRIVATE ext::zlib
  EXCLUDE ${runtime_sources})
