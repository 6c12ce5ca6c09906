foreach(folder base net http kube mesos docker contract)
  add_subdirectory(${folder})
endforeach()
