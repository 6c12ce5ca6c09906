foreach(folder base net http kube mesos contract)
  add_subdirectory(${folder})
endforeach()
