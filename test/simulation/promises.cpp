#include "promises.h"

#include "accounting.h"
#include "common/contract/extension.h"
#include "host.h"
#include "releases.h"
#include "scheduler/model/names.h"

namespace minion::simulation {
namespace {

bool is_running_container(const Container& container) {
  return container.state == Container::State::kRunning && !container.identity.is_sandbox();
}

bool has_live_task(const Agent& agent, const kube::Uid& pod) {
  return std::any_of(agent.tasks().begin(), agent.tasks().end(), [&](const auto& entry) {
    return !is_over(entry.second.latest) && contract::pod_of_task(entry.first) == pod;
  });
}

}  // namespace

std::size_t Promises::running(const kube::Uid& pod) const {
  std::size_t count = 0;
  for (const auto& host : cluster_.hosts) {
    for (const auto& [id, container] : host->engine.containers()) {
      if (is_running_container(container) && container.identity.pod_uid == pod) ++count;
    }
  }
  return count;
}

bool Promises::may_be_stopped(const Pod& pod) const {
  return pod.terminating() || (pod.is_daemon() && rolled_.contains(pod.spec.node_name));
}

void Promises::started(const Container& container) {
  if (container.identity.is_sandbox()) return;
  const kube::Uid& uid = container.identity.pod_uid;
  world_.count("containers started");
  world_.expect(running(uid) == 1, "pod {} runs twice", cluster_.api.name_of(uid));
  world_.expect(!over_.contains(uid), "pod {} has come back", cluster_.api.name_of(uid));
  if (have_run_.insert(uid).second) return;
  const PodPointer pod = cluster_.api.find_pod(uid);
  if (!pod || may_be_stopped(*pod)) return;
  world_.expect(pod->spec.restart_policy != kube::RestartPolicy::kNever,
                "pod {} runs a second time, although its restartPolicy is Never",
                cluster_.api.name_of(uid));
  world_.expect(may_fail_.contains(uid), "pod {} has been restarted for no good reason",
                cluster_.api.name_of(uid));
}

void Promises::stopping(const Engine::Containers& all, const ContainerId& id) {
  const Container* container = find_in(all, id);
  if (container == nullptr || !is_running_container(*container)) return;
  const Container* sandbox = find_in(all, container->identity.sandbox);
  if (sandbox == nullptr || sandbox->state != Container::State::kRunning) return;
  const kube::Uid& uid = container->identity.pod_uid;
  const PodPointer pod = cluster_.api.find_pod(uid);
  if (!pod || pod->terminating()) over_.insert(uid);
  world_.expect(!pod || may_be_stopped(*pod), "the living pod {} is stopped",
                cluster_.api.name_of(uid));
}

void Promises::evicting(const Pod& pod) {
  world_.count("pods evicted for an upgrade");
  world_.expect(rolled_.contains(pod.spec.node_name) && !pod.is_daemon(),
                "pod {} is evicted unasked", pod.meta.name);
}

void Promises::set_status(const Pod& pod, const kube::PodStatus& status) {
  const kube::Uid& uid = pod.meta.uid;
  if (status.phase != pod.status.phase) {
    world_.note("api: pod {} is {} {}", pod.meta.name, to_string(status.phase), status.reason);
  }
  if (kube::is_terminal(status.phase)) {
    over_.insert(uid);
    world_.expect(running(uid) == 0, "pod {} is called finished, and runs",
                  cluster_.api.name_of(uid));
  }
  // A pod that comes with a node may find that one full.
  const bool never_placed = status.reason == "NoMesosTask" && task_named_by(pod).empty();
  world_.expect(status.phase != kube::Phase::kFailed || pod.finished() || may_be_stopped(pod) ||
                    may_fail_.contains(uid) || never_placed,
                "pod {} has failed for no good reason", cluster_.api.name_of(uid));
  world_.expect(!pod.finished() || kube::is_terminal(status.phase),
                "the finished pod {} lives again", cluster_.api.name_of(uid));
  for (const kube::Condition& condition : status.conditions) {
    if (condition.type != kube::kResizePending) continue;
    world_.count(condition.reason == "Deferred" ? "resizes shown as deferred"
                                                : "resizes shown as infeasible");
  }
  Pod changed = pod;
  changed.status = status;
  cluster_.api.pods.put(std::move(changed));
}

void Promises::finish_deletion(const kube::Uid& pod) {
  const PodPointer present = cluster_.api.find_pod(pod);
  if (!present) return;
  world_.expect(present->terminating(), "the living pod {} is deleted", cluster_.api.name_of(pod));
  world_.expect(running(pod) == 0, "pod {} is removed while it runs", cluster_.api.name_of(pod));
  over_.insert(pod);
  cluster_.api.delete_pod(present->meta.name, 0s);
}

void Promises::allow_leftovers(const Host& host) {
  for (const kube::Uid& uid : host.pods_with_directories()) may_be_left_.insert(uid);
}

void Promises::check() {
  if (!std::exchange(changed_, false)) return;
  for (const auto& host : cluster_.hosts) {
    for (const auto& [id, container] : host->engine.containers()) {
      if (container.state != Container::State::kRunning) continue;
      world_.expect(has_live_task(host->agent(), container.identity.pod_uid),
                    "{} runs on {} with no task", id, host->name);
      const Millicpu held = held_for(host->agent(), container.identity.pod_uid).cpu;
      world_.expect(
          container.limits.cpu_request <= held || with_lost_extensions_.contains(host->name),
          "{} has {} of CPU on {}, and Mesos holds {}", id, container.limits.cpu_request,
          host->name, held);
    }
  }
}

bool Promises::fits(const Pod& pod) const {
  const std::string* wanted_host = find_in(pod.spec.node_selector, "kubernetes.io/hostname");
  for (const auto& [id, agent] : cluster_.master.agents()) {
    if (agent.state != Master::AgentView::State::kConnected) continue;
    if (wanted_host != nullptr && *wanted_host != agent.info.hostname) continue;
    contract::CpuAndMemory needed = contract::task_size(pod.spec, {});
    if (!agent.executor) needed = needed + cluster_.releases.current().size;
    const mesos::Amounts all = agent.info.resources.total();
    const mesos::Amounts taken = agent.allocated().total();
    if (taken.cpu + needed.cpu <= all.cpu && taken.memory + needed.memory <= all.memory)
      return true;
  }
  return false;
}

std::optional<std::string> Promises::find_unsettled_in(const Pod& pod) const {
  if (pod.terminating()) return "is still terminating";
  if (pod.finished()) return std::nullopt;
  if (pod.bound()) {
    const auto is_its = [&](const auto& host) { return host->name == pod.spec.node_name; };
    const Host& host = **std::ranges::find_if(cluster_.hosts, is_its);
    if (!cluster_.master.agents().contains(host.agent().id())) return "has no agent";
    if (running(pod.meta.uid) == 0) {
      return lacks_room(cluster_.master, host, pod) ? std::nullopt
                                                    : std::optional<std::string>("does not run");
    }
    if (!pod.status.ready()) return "is not ready";
    return find_miscounted(cluster_.master, host, pod, with_lost_extensions_.contains(host.name));
  }
  if (fits(pod)) return "fits, and waits";
  const kube::Condition* condition = pod.status.find_condition("PodScheduled");
  if (condition == nullptr || condition->message.empty()) return "does not say why it waits";
  return std::nullopt;
}

std::optional<std::string> Promises::find_unsettled_in(const Host& host) const {
  const NodePointer node = cluster_.api.nodes.find(host.name);
  if (host.is_lost()) return node ? std::optional<std::string>("still has a Node") : std::nullopt;
  const Master::AgentView* view = find_in(cluster_.master.agents(), host.agent().id());
  if (!node || view == nullptr || view->state != Master::AgentView::State::kConnected ||
      node->meta.annotation(contract::kAgentIdAnnotation) != host.agent().id().str()) {
    return "has no Node, or is not registered";
  }
  if (node->cordoned || !node->taints.empty()) return "is cordoned or tainted";
  if (node->meta.annotations.contains(scheduler::kRetireAnnotation)) return "has a request open";
  const std::optional<Supervisor>& minion = host.supervisor();
  if (minion && minion->is_upgrading()) return "is still being upgraded";
  if (minion && minion->revision() != node->meta.annotation(scheduler::kRevisionAnnotation)) {
    return "runs another revision than its Node says";
  }
  if (minion && view->executor && !with_lost_extensions_.contains(host.name) &&
      view->executor->resources.total().cpu + held_for(host.agent(), {}).cpu <
          minion->cpu_needed()) {
    return "has less CPU for its minion than that needs";
  }

  const auto is_live = [&](const kube::Uid& uid) {
    const PodPointer pod = cluster_.api.find_pod(uid);
    return pod && !pod->finished();
  };
  for (const auto& [id, task] : host.agent().tasks()) {
    if (contract::is_minion_task(id) && task.latest == mesos::TaskState::kRunning) continue;
    if (const auto extension = contract::extension_of_task(id)) {
      const bool minion_needs_it = extension->size.cpu > Millicpu()
                                       ? minion && minion->cpu_needed() > Millicpu(250)
                                       : left_by_finished_pods(host) > mebibytes(64);
      const bool needed = extension->owner.empty() ? minion_needs_it : is_live(extension->owner);
      if (!needed) return "is left with " + id.str();
      if (task.latest == mesos::TaskState::kRunning && task.updates.empty()) continue;
      return "has yet to settle " + id.str();
    }
    const PodPointer pod = cluster_.api.find_pod(contract::pod_of_task(id).value_or(kube::Uid()));
    if (!pod || pod->finished() || task_named_by(*pod) != id) return "is left with " + id.str();
    const bool awaits_room = pod->status.find_condition(kube::kResizePending) != nullptr;
    if ((task.latest != mesos::TaskState::kRunning && !awaits_room) || !task.updates.empty()) {
      return "has yet to settle " + id.str();
    }
  }
  if (view->tasks.size() != host.agent().tasks().size()) return "has other tasks than the master";
  for (const auto& [id, container] : host.engine.containers()) {
    const bool holds_logs = container.state == Container::State::kExited &&
                            cluster_.api.pods.find(container.identity.pod_name);
    if (!holds_logs && !is_live(container.identity.pod_uid)) return "is left with " + id.str();
  }
  for (const kube::Uid& uid : host.pods_with_files()) {
    if (!is_live(uid)) return "is left with the files of " + cluster_.api.name_of(uid);
  }
  for (const kube::Uid& uid : host.pods_with_directories()) {
    if (!cluster_.api.find_pod(uid) && (view->executor || !may_be_left_.contains(uid)))
      return "is left with the directory of " + cluster_.api.name_of(uid);
  }
  for (const kube::Uid& uid : host.pods_that_lost_data()) {
    if (is_live(uid)) return "has lost the data of " + cluster_.api.name_of(uid);
  }
  return std::nullopt;
}

std::optional<std::string> Promises::find_unsettled() const {
  for (const auto& [name, pod] : cluster_.api.pods.objects) {
    if (const auto why = find_unsettled_in(*pod)) return fmt::format("pod {} {}", name, *why);
  }
  for (const auto& host : cluster_.hosts) {
    if (const auto why = find_unsettled_in(*host))
      return fmt::format("host {} {}", host->name, *why);
  }
  if (cluster_.master.has_offers_out()) return "the scheduler holds an offer";
  return std::nullopt;
}

}  // namespace minion::simulation
