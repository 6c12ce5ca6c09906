minion_library(scheduler USES minion::contract minion::kube minion::mesos minion::static_pods)
minion_program(minion-scheduler minion::scheduler)
