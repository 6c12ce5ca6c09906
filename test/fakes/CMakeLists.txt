minion_library(fakes USES minion::executor)
set_target_properties(minion_fakes PROPERTIES EXCLUDE_FROM_ALL ON)
