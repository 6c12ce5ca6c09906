// What a node tells of a pod goes both to its log and to the pod's events.
#pragma once

#include "executor/node/api_connection.h"

namespace minion::executor {

// `api` is null on a node that has no API server.
void record_pod_event(ApiConnection* api, const kube::ObjectReference& pod, std::string_view reason,
                      std::string_view message);
void record_pod_warning(ApiConnection* api, const kube::ObjectReference& pod,
                        std::string_view reason, std::string_view message);

}  // namespace minion::executor
