minion_library(net USES minion::base)
