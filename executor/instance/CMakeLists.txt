minion_library(instance USES minion::base)
