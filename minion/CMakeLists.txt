optimise_for_size()

minion_library(minion
  USES minion::base minion::docker minion::executor minion::logrotate minion::proxy minion::runtime
       minion::static_pods)
minion_program(minion minion::minion)
