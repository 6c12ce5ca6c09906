minion_library(docker USES minion::http minion::runtime PRIVATE ext::archive)
