minion_library(network USES minion::contract minion::kube minion::net)
