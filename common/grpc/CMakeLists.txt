minion_library(grpc USES minion::http PRIVATE ext::nghttp2)
