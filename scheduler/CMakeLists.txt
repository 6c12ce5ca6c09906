minion_library(scheduler
  USES minion::contract minion::kube minion::mesos minion::net minion::network
       minion::static_pods
  PRIVATE ext::zookeeper)
minion_program(minion-scheduler minion::scheduler)

# Each file placement/plugins/NAME.cpp defines NAME_plugin(), and needs listing nowhere.
file(GLOB plugin_files CONFIGURE_DEPENDS placement/plugins/*.cpp)
foreach(file IN LISTS plugin_files)
  cmake_path(GET file STEM name)
  string(APPEND declarations "Plugin ${name}_plugin();\n")
  string(APPEND calls "${name}_plugin(), ")
endforeach()
configure_file(placement/all_plugins.cpp.in all_plugins.cpp @ONLY)
target_sources(minion_scheduler PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/all_plugins.cpp)

foreach(kind html css js)
  file(READ web/page/page.${kind} page_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS web/page/page.${kind})
endforeach()
configure_file(web/page.cpp.in page.cpp @ONLY)
target_sources(minion_scheduler PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/page.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
