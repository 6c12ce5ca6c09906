minion_library(net USES minion::base PRIVATE ext::nl)
