minion_library(network USES minion::docker minion::kube minion::net)
