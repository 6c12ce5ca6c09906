minion_library(proxy USES minion::base minion::contract minion::kube minion::net)
