minion_library(minion
  USES minion::base minion::logrotate minion::proxy minion::static_pods)
minion_program(minion minion::minion)
