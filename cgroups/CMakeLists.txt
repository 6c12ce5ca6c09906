optimise_for_size()

minion_library(cgroups USES minion::base PRIVATE ext::cgroup)
