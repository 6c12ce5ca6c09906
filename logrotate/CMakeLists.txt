minion_library(logrotate USES minion::base PRIVATE ext::zlib)
