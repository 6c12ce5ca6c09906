minion_library(docker USES minion::http)
