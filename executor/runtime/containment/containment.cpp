#include "executor/runtime/containment/containment.h"

#include <csignal>

#include "common/base/files.h"
#include "executor/runtime/pause_program.h"

namespace minion::executor {
namespace {

constexpr Duration kBetweenUsageReadings = 5s;
// The kernel holds on to the victim of an OOM kill, and so to its cgroup, for two seconds.
constexpr Duration kOomVictimHeld = 3s;

// Returns an empty string if the process has ended, even if its pid has passed to another.
std::string cgroup_of_main_process(const cgroups::Layout& layout, const ContainerRecord& record) {
  const auto membership = cgroups::read_membership(record.pid);
  const std::string path = membership ? membership->path(layout, "memory") : "";
  const bool moved =
      !record.placement.own.empty() && (path + "/").starts_with(record.placement.own + "/");
  return moved || path.find(record.container.id.str()) != std::string::npos ? path : "";
}

// A runtime that is killed while it starts a container can forget that container's process. Call it
// only for a pod that has no container left.
void kill_forgotten_processes(const cgroups::Tree& tree, const std::string& pod) {
  // On v2 this reaches the cgroups beneath too.
  tree.kill_all(pod);
  const auto names = list_directory(tree.layout().find("memory")->mount_point + pod);
  for (const std::string& name : names.value_or(std::vector<std::string>())) {
    if (name.find('.') == std::string::npos) tree.kill_all(pod + "/" + name);
  }
}

}  // namespace

bool ended_by_oom(const Container& container, bool saw_oom) {
  return saw_oom && container.exit_code == 128 + SIGKILL;
}

std::string gate_path(const Instance& instance) {
  return instance.root_dir + "/gate";
}

Containment::Containment(Loop& loop, Instance instance, int pod_max_pids, RecordsOfPod records)
    : loop_(loop),
      instance_(std::move(instance)),
      tree_(cgroups::Tree::open()),
      notes_(instance_.root_dir + "/containers"),
      records_(std::move(records)),
      limiter_(tree_, notes_, records_, instance_.under_mesos(), pod_max_pids),
      next_exec_move_(loop) {
  if (tree_) oom_killer_.emplace(loop, *tree_, [this](const ContainerId& id) { note_oom(id); });
}

Result<> Containment::establish(const CgroupPlan& plan) {
  if (!plan.contained()) return {};
  if (!tree_) return fail(tree_.error());
  if (!instance_.under_mesos()) {
    if (auto made = tree_->create(plan.cgroup); !made) return made;
  }

  if (tree_->layout().v2()) {
    if (tree_->has_processes(plan.cgroup)) {
      return fail("the cgroup {} holds processes, so on cgroup v2 it can hold no containers",
                  plan.cgroup);
    }
    // A restarting agent takes each pod for a nested container of its own, makes a cgroup for it
    // in here, and exits if it cannot. It kills whatever it finds here, so this stays empty.
    if (instance_.under_mesos()) {
      if (auto made = tree_->create(plan.cgroup + "/mesos"); !made) return made;
    }
    if (plan.moves()) {
      if (auto made = tree_->create(view_mount_point(plan)); !made) return made;
    }
  }
  if (!plan.moves() || read_file(gate_path(instance_)) == pause_program()) return {};
  return replace_file(gate_path(instance_), pause_program(), 0555);
}

contract::CgroupReport Containment::report(const CgroupPlan& plan) const {
  contract::CgroupReport report{.path = plan.cgroup, .contained = plan.contained()};
  if (!tree_) return report;
  report.version = to_string(tree_->layout().version);
  if (!plan.contained()) return report;
  if (loop_.now() >= reported_usage_.due) {
    reported_usage_ = {read_usage(tree_->layout(), plan.cgroup),
                       next_multiple(kBetweenUsageReadings, loop_.now())};
  }
  const cgroups::Usage& usage = reported_usage_.usage;
  report.memory = usage.memory;
  report.memory_limit = usage.memory_limit;
  report.cpu_time = usage.cpu;
  report.cpu_limit = usage.cpu_limit;
  return report;
}

Arrangement Containment::arrange(const CgroupPlan& plan, const SandboxConfig& config) const {
  // It has no limits of its own. It needs a few pages, and its pod's cgroup counts them.
  if (!tree_) return {};
  return {place(plan, tree_->layout().version, instance_, config.identity, 0)};
}

Result<Arrangement> Containment::arrange(const CgroupPlan& plan, const ContainerConfig& config) {
  const ContainerRecord* sandbox = limiter_.find_sandbox(config.identity);
  if (sandbox == nullptr) return fail("the pod's sandbox has ended");
  const ContainerLimits limits = within_pod(config.limits, limiter_.asked_for(*sandbox));
  if (!plan.contained()) {
    return Arrangement{{}, cgroup_limits(limits, plan), limiter_.pid_limit(plan)};
  }
  Placement placement =
      place(plan, tree_->layout().version, instance_, config.identity, config.position);
  placement.uncounted = config.uncounted;
  // A sandbox that was made by an earlier version, or under another plan, has not made this cgroup.
  if (sandbox->placement.pod != placement.pod) {
    ContainerRecord under_plan = *sandbox;
    under_plan.cgroup_plan = plan;
    if (auto made = limiter_.limit_pod(under_plan, placement.pod); !made) return fail(made.error());
  }
  // The runtime refuses a mount whose source is missing.
  if (plan.moves()) {
    if (auto made = tree_->create(placement.own); !made) return fail(made.error());
  }
  std::vector<Mount> view =
      cgroup_view(tree_->layout(), plan, placement, config.security.privileged);
  std::erase_if(view, [](const Mount& mount) { return !path_exists(mount.host_path); });
  return Arrangement{placement, limiter_.for_container(limits, plan, placement), {}, view};
}

Result<> Containment::prepare(const ContainerRecord& record) {
  if (!record.cgroup_plan.contained()) return {};
  if (!tree_) return fail(tree_.error());
  // It gets a new cgroup, which has counted no OOM kill of an earlier attempt.
  const std::string& own = record.placement.own;
  if (!own.empty() && tree_->id_of(own) != notes_.get(record.container.id).cgroup_id &&
      !tree_->remove_recursively(own)) {
    return fail("processes of the container's last attempt are still in the cgroup {}", own);
  }
  note_cgroups(record);
  auto applied = apply_limits(record);
  note_cgroups(record);
  if (applied) listen_for_oom(record);
  return applied;
}

void Containment::note_cgroups(const ContainerRecord& record) {
  Note note = notes_.get(record.container.id);
  note.cgroup = record.cgroup();
  note.cgroup_id = record.placement.own.empty() ? 0 : tree_->id_of(note.cgroup);
  note.pod_cgroup = record.placement.pod;
  notes_.put(record.container.id, note);
}

Result<> Containment::apply_limits(const ContainerRecord& record) {
  const ContainerRecord* sandbox =
      record.is_sandbox() ? &record : limiter_.find_sandbox(record.container.identity);
  // An executor that starts may see a container first. It comes here again for the sandbox.
  if (sandbox == nullptr) return {};
  if (record.is_sandbox()) {
    // The containers of a sandbox without a pod's cgroup may have one.
    ContainerRecord pod = record;
    for (const ContainerRecord* each : records_(record.container.identity.pod_uid)) {
      if (!pod.placement.pod.empty() || each->placement.pod.empty()) continue;
      pod.placement = each->placement;
      pod.cgroup_plan = each->cgroup_plan;
    }
    if (auto limited = limiter_.limit_pod(pod, pod.placement.pod); !limited) return limited;
  } else if (sandbox->placement.pod != record.placement.pod) {
    if (auto limited = apply_limits(*sandbox); !limited) return limited;
  }
  if (!record.cgroup_plan.contained() || record.container.state == Container::State::kExited) {
    return {};
  }
  // On v2 runc takes a cgroup that exists as it is, and has no option for some of our settings. On
  // v1 it makes the cgroup itself, and needs our help only after a resize.
  if (!record.cgroup_plan.moves() && !tree_->layout().v2() &&
      (record.is_sandbox() || !tree_->has_processes(record.cgroup()))) {
    return {};
  }
  return limiter_.limit_container(record, limiter_.asked_for(*sandbox));
}

void Containment::observe(ContainerRecord& record) {
  Container& container = record.container;
  container.limits = limiter_.asked_for(record);
  if (record.runs() && record.cgroup_plan.contained() && !held_.contains(container.id)) {
    if (const auto held = hold(record); !held) kill_uncontained(record, held.error());
  }
  if (container.state != Container::State::kExited) return;
  release(record);
  const Note note = notes_.get(container.id);
  container.oom_killed |= ended_by_oom(container, note.saw_oom);
  if (container.error.empty()) container.error = note.error;
}

Result<> Containment::hold(const ContainerRecord& record) {
  if (!tree_) return fail(tree_.error());
  const Held held{record.scope, record.cgroup(),
                  record.cgroup_plan.method == CgroupPlan::Method::kMoveDown};
  const bool waits = !held.scope.empty() && tree_->has_processes(held.scope);
  // The container may have ended since, and its path may have passed to its next attempt.
  if (!waits && !tree_->has_processes(held.cgroup) &&
      cgroup_of_main_process(tree_->layout(), record).empty()) {
    return {};
  }
  // One that is in its cgroup already has had its limits, so a failure is no reason to kill it.
  if (auto applied = apply_limits(record); !applied) {
    if (waits) return applied;
    log::warning("container {:.12}: {}", record.container.id.str(), applied.error().message);
  }
  if (waits) {
    if (auto made = tree_->create(held.cgroup); !made) return made;
  }
  note_cgroups(record);
  oom_killer_->watch(record);
  listen_for_oom(record);

  // The kernel would let it have no page at all, and memory.high would let each attempt add some.
  if (waits && record.cgroup_plan.over_memory == cgroups::OverMemory::kThrottle &&
      !record.is_sandbox() && !tree_->has_processes(held.cgroup) && !record.placement.pod.empty() &&
      oom_killer_->is_over_limit(record.placement.pod)) {
    note_oom(record.container.id);
    tree_->kill_all(held.scope);
    return {};
  }
  if (record.cgroup_plan.moves()) {
    if (auto moved = empty_scope(held); !moved) return moved;
    const std::string found = cgroup_of_main_process(tree_->layout(), record);
    // A privileged container may have made cgroups of its own beneath ours.
    if (!found.empty() && !found.starts_with(held.cgroup)) {
      return fail("its process stays in the cgroup {}", found);
    }
  }
  held_[record.container.id] = held;
  return {};
}

// systemd removes an empty scope, and runc then starts commands where the main process is.
Result<> Containment::empty_scope(const Held& held) const {
  auto moved = tree_->move_all(held.scope, held.cgroup);
  if (held.owns_scope) tree_->remove(held.scope);
  return moved;
}

void Containment::kill_uncontained(const ContainerRecord& record, const Error& cause) {
  if (!tree_ || cgroup_of_main_process(tree_->layout(), record).empty()) return;
  const ContainerIdentity& identity = record.container.identity;
  Note note = notes_.get(record.container.id);
  note.error = "the container cannot be contained: " + cause.message;
  notes_.put(record.container.id, note);
  log::error("killing {} of pod {}/{}: {}", identity.name, identity.pod_namespace,
             identity.pod_name, note.error);
  kill(record.pid, SIGKILL);
}

// An idle cgroup is not harmless: on v1 no quota above it can be lowered below its own.
void Containment::release(const ContainerRecord& record) {
  const ContainerId& id = record.container.id;
  held_.erase(id);
  if (!record.cgroup_plan.contained() || !tree_) return;
  oom_killer_->forget(id);
  if (const auto listener = oom_listeners_.extract(id)) {
    if (listener.mapped().has_heard_oom()) saw_oom_kill(id);
  }
  const std::string cgroup = record.cgroup();
  if (!record.placement.own.empty() && tree_->id_of(cgroup) != notes_.get(id).cgroup_id) return;
  if (cgroups::count_oom_kills(tree_->layout(), cgroup) > 0) note_oom(id);
  // In a shared PID namespace the children outlive the main process, and the runtime looks for them
  // in the scope. A runtime that is killed in mid-start may even call a running container exited.
  tree_->kill_all(cgroup);
  tree_->lift_cpu_quota(cgroup);
  tree_->remove_recursively(cgroup);
  if (!record.placement.own.empty()) tree_->sum_weights(record.placement.pod + "/mesos");
}

// A pod's cgroup outlasts its containers and its sandbox, and so goes on counting what they left.
// If it cannot be removed yet, the note stays, and keep_only() tries again.
void Containment::erase_note(const ContainerId& id) {
  const std::string pod = notes_.get(id).pod_cgroup;
  if (tree_ && base_name(pod).starts_with("pod") && notes_.count_in_pod(pod) == 1) {
    tree_->lift_cpu_quota(pod);
    if (!tree_->remove_recursively(pod)) return kill_forgotten_processes(*tree_, pod);
  }
  notes_.erase(id);
}

void Containment::forget(const ContainerRecord& record, bool was_last) {
  release(record);
  erase_note(record.container.id);
  // The runtime makes the executor's cgroup in the hierarchies that Mesos does not use, and neither
  // of them removes it there. In the other hierarchies the executor is in it, so it stays.
  const CgroupPlan& plan = record.cgroup_plan;
  if (was_last && instance_.under_mesos() && plan.contained() && tree_ &&
      tree_->has_processes(plan.cgroup)) {
    tree_->remove(plan.cgroup);
  }
}

std::string Containment::cgroup_of(const ContainerRecord& record) const {
  if (record.cgroup_plan.contained()) return record.cgroup();
  return tree_ ? cgroup_of_main_process(tree_->layout(), record) : "";
}

void Containment::kill_if_out_of_reach(const ContainerRecord& record) const {
  if (held_.contains(record.container.id) && record.cgroup_plan.moves() &&
      record.shares_pid_namespace) {
    tree_->kill_all(record.cgroup());
  }
}

void Containment::saw_oom_kill(const ContainerId& id) {
  note_oom(id);
  last_oom_kill_ = loop_.now();
}

// A pod's task ends once its sandbox has gone, and Mesos then lowers the executor's CPU quota, if
// it has one. On cgroup v1 that fails while the kernel holds a removed cgroup with a larger quota,
// and Mesos then ends the executor.
Duration Containment::time_until_oom_victims_go(const CgroupPlan& plan) const {
  if (!limiter_.cpu_limit_from_mesos(plan)) return 0s;
  return std::max<Duration>(last_oom_kill_ + kOomVictimHeld - loop_.now(), 0s);
}

// runc removes a cgroup that it made, and its count of OOM kills with it. The runtime's own event
// is lost if the kill comes right after the start, or while the runtime is slow or away.
void Containment::listen_for_oom(const ContainerRecord& record) {
  const ContainerId& id = record.container.id;
  if (tree_->layout().v2() || record.cgroup_plan.moves() || record.is_sandbox() ||
      oom_listeners_.contains(id)) {
    return;
  }
  auto listener = cgroups::OomListener::open(tree_->layout(), record.cgroup());
  if (!listener) return listening_.report(listener.error().message);
  listening_.clear();
  oom_listeners_.emplace(id, std::move(*listener));
}

void Containment::note_oom(const ContainerId& id) {
  Note note = notes_.get(id);
  note.saw_oom = true;
  notes_.put(id, note);
}

// The runtime reports a command before its process exists.
void Containment::expect_exec() {
  keep_moving_exec_processes(20ms);
}

void Containment::keep_moving_exec_processes(Duration delay) {
  move_exec_processes();
  if (delay >= 2s) return;
  next_exec_move_.after(delay, [this, delay] { keep_moving_exec_processes(delay * 5 / 4); });
}

void Containment::move_exec_processes() {
  Result<> outcome;
  for (const auto& [id, held] : held_) {
    if (held.scope.empty()) continue;
    if (auto moved = empty_scope(held); !moved) outcome = moved;
  }
  outcome ? moving_execs_.clear() : moving_execs_.report(outcome.error().message);
}

void Containment::keep_only(const std::function<bool(const ContainerId&)>& exists) {
  for (const ContainerId& id : notes_.ids()) {
    if (exists(id)) continue;
    const std::string cgroup = notes_.get(id).cgroup;
    if (tree_ && base_name(cgroup) == id.str()) tree_->remove_recursively(cgroup);
    erase_note(id);
  }
}

}  // namespace minion::executor
