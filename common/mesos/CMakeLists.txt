minion_library(mesos USES minion::http)
