foreach(folder base http kube mesos docker contract)
  add_subdirectory(${folder})
endforeach()
