minion_library(kube USES minion::http)
