#include "executor/node/node_reporter.h"

#include "common/contract/names.h"
#include "common/kube/node_lease.h"
#include "executor/node/node_events.h"

namespace minion::executor {
namespace {

// The kubelet's intervals.
constexpr Duration kBetweenStatusChecks = 10s;
constexpr Duration kBetweenHeartbeats = 5min;

}  // namespace

NodeReporter::NodeReporter(kube::Client& client, kube::EventRecorder& events, NodeFacts facts,
                           Callback on_node)
    : client_(client),
      events_(events),
      facts_(std::move(facts)),
      on_node_(std::move(on_node)),
      nodes_(
          client,
          {.path = "/api/v1/nodes", .field_selector = "metadata.name=" + facts_.identity.name},
          decode_node_object,
          [this](const auto& before, const auto& after) {
            check_owner();
            if (after) agent_unreachable_ = after->unreachable;
            if (after && !taken_.active()) record_events(before.get(), *after);
            status_due_.notify();
            on_node_();
            if (before && after) return;
            heartbeat_due_ = {};
            lease_due_.notify();
          },
          [this] {
            status_due_.notify();
            lease_due_.notify();
            on_node_();
          }),
      status_job_(client.loop(), keep_status()),
      lease_job_(client.loop(), keep_lease()) {}

void NodeReporter::set_runtime(std::string version, std::string problem) {
  facts_.runtime_version = std::move(version);
  facts_.problem = std::move(problem);
  runtime_known_ = true;
  status_due_.notify();
}

void NodeReporter::set_pressure(Pressure pressure) {
  facts_.pressure = pressure;
  status_due_.notify();
}

void NodeReporter::set_network_conditions(std::vector<kube::Condition> conditions) {
  if (std::exchange(facts_.network_conditions, conditions) != conditions) status_due_.notify();
}

void NodeReporter::set_volumes_in_use(VolumeNames volumes) {
  if (std::exchange(facts_.volumes_in_use, volumes) != volumes) status_due_.notify();
}

void NodeReporter::check_owner() {
  const auto node = nodes_.find(facts_.identity.name);
  if (facts_.under_mesos || !node ||
      !node->meta.annotations.contains(contract::kSchedulerAnnotation)) {
    return taken_.clear();
  }
  taken_.report(fmt::format(
      "the Node {} is a Mesos agent's, so this minion runs only its static pods; give it another "
      "--hostname-override, or --proxy-kubeconfig in place of --kubeconfig",
      node->meta.name));
}

// A kubelet gives the node's name as its UID, and `kubectl describe node` looks for that.
void NodeReporter::record_events(const NodeObject* before, const NodeObject& after) {
  const std::string& name = after.meta.name;
  const kube::ObjectReference node("Node", {.name = name, .uid = kube::Uid(name)});
  if (!std::exchange(start_recorded_, true)) events_.normal(node, "Starting", "Starting minion.");
  if (before == nullptr) return;
  for (const NodeEvent& event : node_events(*before, after)) {
    event.warning ? events_.warning(node, event.reason, event.message)
                  : events_.normal(node, event.reason, event.message);
  }
}

bool NodeReporter::node_is_ours() const {
  return facts_.under_mesos || (nodes_.synced() && !taken_.active());
}

kube::Uid NodeReporter::node_uid() const {
  const auto node = nodes_.find(facts_.identity.name);
  return node ? node->meta.uid : kube::Uid();
}

const std::string& NodeReporter::problem() const {
  if (taken_.active()) return taken_.problem();
  return status_warning_.active() ? status_warning_.problem() : lease_warning_.problem();
}

void NodeReporter::note(log::ThrottledWarning& warning, std::string_view action,
                        const Result<Json>& answer) {
  if (answer) return warning.clear();
  if (kube::is_connection_failure(answer.error())) return;
  const bool forbidden = answer.error().is(kube::Reason::kForbidden);
  warning.report(fmt::format("cannot {}: {}{}", action, answer.error().message,
                             forbidden ? "; the kubeconfig must be that of this node" : ""));
}

Task<> NodeReporter::keep_status() {
  for (;;) {
    co_await status_due_.wait_at_most(client_.loop(), kBetweenStatusChecks);
    if (!nodes_.synced() || !node_is_ours() || !runtime_known_) continue;
    const auto answer = co_await write_status();
    note(status_warning_, "report the node", answer);
    // The pause keeps this from fighting another writer of the Node in a tight loop.
    co_await sleep(client_.loop(), 200ms);
  }
}

Task<Result<Json>> NodeReporter::write_status() {
  const auto node = nodes_.find(facts_.identity.name);
  if (!node) {
    if (facts_.under_mesos) co_return Json();
    const Json registration = node_registration(facts_);
    auto created = co_await client_.create("/api/v1/nodes", registration);
    if (!created && created.error().is(kube::Reason::kConflict)) co_return Json();
    co_return created;
  }
  if (shows_node(*node, facts_) && has_reported_volumes() && client_.loop().now() < heartbeat_due_)
    co_return Json();
  const VolumeNames in_use = facts_.volumes_in_use;
  writing_volumes_ = !has_reported_volumes();
  std::erase_if(reported_, [&](const std::string& volume) { return !in_use.contains(volume); });
  const Json patch = node_status_patch(*node, facts_, client_.loop().wall_time());
  const std::string path = kube::object_path("api/v1", "nodes", "", node->meta.name) + "/status";
  auto answer = co_await client_.patch(path, kube::PatchType::kStrategic, patch);
  if (!answer) co_return answer;
  heartbeat_due_ = client_.loop().now() + kBetweenHeartbeats;
  reported_ = in_use;
  if (std::exchange(writing_volumes_, false)) on_node_();
  co_return answer;
}

Task<> NodeReporter::keep_lease() {
  for (;;) {
    co_await lease_due_.wait_at_most(client_.loop(), kube::kBetweenNodeLeaseRenewals);
    const auto node = nodes_.find(facts_.identity.name);
    if (!node || !node_is_ours()) continue;
    const auto answer = co_await kube::renew_node_lease(client_, node->meta);
    if (answer || !answer.error().is(kube::Reason::kConflict)) {
      note(lease_warning_, "renew the node's Lease", answer);
    }
  }
}

}  // namespace minion::executor
