minion_library(proxy USES minion::base minion::contract minion::http minion::kube minion::net)
