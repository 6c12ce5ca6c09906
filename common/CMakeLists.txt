foreach(folder base net http grpc kube mesos contract)
  add_subdirectory(${folder})
endforeach()
