minion_library(docker USES minion::http minion::network minion::runtime PRIVATE ext::archive)
