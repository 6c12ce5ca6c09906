// How the parts of a simulated cluster find each other.
#pragma once

#include "api_server.h"
#include "common/contract/names.h"

namespace minion::simulation {

class Host;
class Master;
class Promises;
class Releases;

struct Cluster {
  World& world;
  ApiServer& api;
  Master& master;
  Promises& promises;
  Releases& releases;
  std::vector<std::unique_ptr<Host>>& hosts;
};

// Whether Mesos takes a task in that state to be over.
inline bool is_over(mesos::TaskState state) {
  return state >= mesos::TaskState::kFinished;
}

inline mesos::TaskId task_named_by(const kube::Pod& pod) {
  return mesos::TaskId(pod.meta.annotation(contract::kTaskIdAnnotation));
}

}  // namespace minion::simulation
