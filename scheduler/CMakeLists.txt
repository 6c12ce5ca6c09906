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

# embed(TEMPLATE VARIABLE FILE...): compiles TEMPLATE, in which each @VARIABLE@ is its FILE's text.
function(embed template)
  while(ARGN)
    list(POP_FRONT ARGN variable file)
    file(READ ${file} ${variable})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endwhile()
  cmake_path(GET template STEM name)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  configure_file(${template} ${source} @ONLY)
  target_sources(minion_scheduler PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

embed(web/page.cpp.in
  page_html web/page/page.html  page_css web/page/page.css  page_js web/page/page.js)
embed(model/manifests.cpp.in
  rbac ${PROJECT_SOURCE_DIR}/packaging/rbac.yaml
  rbac_certificates ${PROJECT_SOURCE_DIR}/packaging/rbac-certificates.yaml
  coredns ${PROJECT_SOURCE_DIR}/docs/examples/coredns.yaml)
