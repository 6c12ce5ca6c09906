minion_library(network USES minion::kube minion::net)
