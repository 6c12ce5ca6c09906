minion_library(contract USES minion::kube minion::mesos)
