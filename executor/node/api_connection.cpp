#include "executor/node/api_connection.h"

namespace minion::executor {
namespace {

// A pod may have been deleted while no executor ran, and a server that is there must be able to say
// so before that pod's containers are restarted.
constexpr Duration kFirstListTimeout = 5s;

// Tools select a node's events by this name.
constexpr const char* kEventSource = "kubelet";

}  // namespace

ApiConnection::ApiConnection(Loop& loop, kube::Config config,
                             const http::MakeTransport& make_transport, const NodeFacts& node,
                             const std::string& memory_dir, const Callback& on_change)
    : client(loop, std::move(config), make_transport),
      checkpoints(memory_dir),
      pods(
          client, {.path = "/api/v1/pods", .field_selector = "spec.nodeName=" + node.identity.name},
          [this](JsonView json) { return held_pods.decode(json); },
          [this, on_change](const auto& before, const auto& after) {
            if (!after) held_pods.note_gone(before->meta.uid);
            on_change();
          },
          on_change),
      inputs(client, memory_dir, on_change),
      events(client, kEventSource, node.identity.name),
      held_pods(client, pods, checkpoints, events, on_change),
      reporter(client, events, node, on_change),
      mirrors(client, pods, node.identity.name),
      first_list_timeout_(loop) {
  first_list_timeout_.after(kFirstListTimeout, [this, name = node.identity.name, on_change] {
    if (!synced()) read_checkpoints(name);
    on_change();
  });
}

void ApiConnection::read_checkpoints(const std::string& node_name) {
  for (const PodPointer& pod : checkpoints.read_all()) {
    if (pod->spec.node_name != node_name) continue;
    if (inputs.services().knows(pod->meta.ns)) {
      checkpointed_.push_back(pod);
    } else {
      log::warning("pod {} ({}) waits for the API server, since its Services are not known",
                   pod->meta.key(), pod->meta.uid);
    }
  }
  if (checkpointed_.empty()) return;
  log::warning("the API server has not answered; going on with {} pods as they were last known",
               checkpointed_.size());
}

std::vector<PodPointer> ApiConnection::checkpointed_pods() {
  const bool node_is_taken = reporter.node() && !reporter.node_is_ours();
  if (synced() || node_is_taken) checkpointed_.clear();
  // The server may have listed the pods, though not yet the Services. Its copies are newer.
  std::vector<PodPointer> latest;
  for (const PodPointer& pod : checkpointed_) {
    const PodPointer listed = pods.find(pod->meta.key());
    if (listed && listed->meta.uid == pod->meta.uid) {
      latest.push_back(listed);
    } else if (!listed && !pods.synced()) {
      latest.push_back(pod);
    }
  }
  return latest;
}

}  // namespace minion::executor
