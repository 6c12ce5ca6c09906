minion_library(http USES minion::base PRIVATE ext::curl ext::openssl)
# Beast's WebSocket is a large template, and its speed does not show beside that of TLS.
set_source_files_properties(websocket.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
