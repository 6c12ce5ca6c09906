optimise_for_size()

add_subdirectory(instance)
add_subdirectory(runtime)

# It does not link minion::docker, so it can reach Docker only through the runtime's interfaces.
minion_library(executor
  USES minion::contract minion::grpc minion::network minion::runtime minion::static_pods
  PRIVATE ext::zlib
  EXCLUDE instance/ runtime/)
