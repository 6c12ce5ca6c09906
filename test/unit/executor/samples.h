#pragma once

#include <memory>
#include <string>

#include "common/kube/pod.h"
#include "executor/mesos/task_record.h"

namespace minion::executor::sample {

inline const WallTime kNoon = parse_time("2026-01-01T12:00:00Z").value();

// `spec` is the inside of a JSON object.
inline kube::Pod pod(const std::string& spec = R"("containers": [{"name": "a", "image": "i:1"}])") {
  const std::string text =
      R"({"metadata": {"namespace": "ns", "name": "web", "uid": "u1"}, "spec": {)" + spec + "}}";
  return kube::decode_pod(Json::parse(text).value());
}

inline TaskRecord task(const std::string& id = "t1") {
  const contract::Placement placement{.pod_uid = kube::Uid("u1"),
                                      .node_name = "n1",
                                      .ports = {{.container_port = 80, .host_port = 31000}}};
  return new_task_record(
      {mesos::TaskId(id), "web", mesos::AgentId("a1"), encode_placement(placement)}, kNoon);
}

}  // namespace minion::executor::sample
