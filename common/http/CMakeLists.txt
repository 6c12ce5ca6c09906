minion_library(http USES minion::base PRIVATE ext::curl ext::openssl)
