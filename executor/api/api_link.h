// All that the executor does with the API server, as one node.
#pragma once

#include "common/kube/events.h"
#include "executor/api/mirrors.h"
#include "executor/api/node_reporter.h"
#include "executor/inputs/api_inputs.h"
#include "executor/pods/assignment.h"

namespace minion::executor {

struct ApiLink {
  // `on_change` is called when the node or a pod that is bound to it has changed.
  ApiLink(Loop& loop, kube::Config config, const NodeFacts& node, const Callback& on_change)
      : client(loop, std::move(config)),
        pods(
            client,
            {.path = "/api/v1/pods", .field_selector = "spec.nodeName=" + node.identity.name},
            [this](JsonView json) { return decode(json); },
            [on_change](const auto& /*before*/, const auto& /*after*/) { on_change(); }, on_change),
        inputs(client, on_change),
        events(client, "minion", node.identity.name),
        reporter(client, node, on_change),
        mirrors(client, pods, node.identity.name) {}

  // A pod's containers are told of the Services, so none starts before those are known too.
  bool synced() const {
    return pods.synced() && inputs.knows_services() && reporter.node_is_ours();
  }
  const std::string& problem() const {
    return pods.problem().empty() ? inputs.problem() : pods.problem();
  }

  // The first list must fit in memory too, before anybody has had a look at it.
  kube::Pod decode(JsonView json) const {
    kube::Pod pod = kube::decode_pod(json);
    const bool crowded = !pods.synced() && pods.objects().size() > 5 * kFinishedPodsKept;
    return crowded && kube::is_terminal(pod.status.phase) && !pod.is_mirror() ? outline_of(pod)
                                                                              : pod;
  }

  kube::Client client;
  kube::Informer<kube::Pod> pods;
  ApiInputs inputs;
  kube::EventRecorder events;
  NodeReporter reporter;
  Mirrors mirrors;
  log::Trouble pod_writes{"updating pods"};
};

}  // namespace minion::executor
