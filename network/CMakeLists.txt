optimise_for_size()

minion_library(network USES minion::contract minion::kube minion::net)
