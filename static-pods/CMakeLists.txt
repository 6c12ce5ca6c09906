optimise_for_size()

minion_library(static_pods USES minion::contract PRIVATE ext::archive)
