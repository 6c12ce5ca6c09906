#include "executor/runtime/containment/containment.h"

#include <sys/statvfs.h>

#include <csignal>

#include "cgroups/usage.h"
#include "common/base/files.h"
#include "common/contract/bounds.h"
#include "executor/runtime/pause_program.h"

namespace minion::executor {
namespace {

// The kernel holds on to the victim of an OOM kill, and so to its cgroup, for two seconds.
constexpr Duration kOomVictimHeld = 3s;

ContainerLimits own_limits(const ContainerRecord& record) {
  return record.container.identity.is_sandbox() ? ContainerLimits() : record.container.limits;
}

bool is_guarded(const ContainerRecord& record) {
  const cgroups::Limits limits = cgroup_limits(own_limits(record), record.cgroup_plan);
  return limits.memory && limits.over_memory == cgroups::OverMemory::kThrottle;
}

// Returns an empty string if the process has ended, even if its pid has passed to another.
std::string cgroup_of_main_process(const cgroups::Layout& layout, const ContainerRecord& record) {
  const auto membership = cgroups::read_membership(record.pid);
  const std::string path = membership ? membership->path(layout, "memory") : "";
  return path.find(record.container.id.str()) == std::string::npos ? "" : path;
}

}  // namespace

bool ended_by_oom(const Container& container, bool saw_oom) {
  return saw_oom && container.exit_code == 128 + SIGKILL;
}

std::string gate_path(const Instance& instance) {
  return instance.root_dir + "/gate";
}

Containment::Containment(Loop& loop, Instance instance)
    : loop_(loop),
      instance_(std::move(instance)),
      tree_(cgroups::Tree::open()),
      notes_(instance_.root_dir + "/containers"),
      next_exec_move_(loop) {
  if (tree_) guard_.emplace(loop, tree_->layout(), [this](auto& cgroup) { kill_outgrown(cgroup); });
}

Result<> Containment::establish(const CgroupPlan& plan) {
  if (!plan.contained()) return {};
  if (!tree_) return fail(tree_.error());
  if (auto made = tree_->create(plan.cgroup); !made) return made;

  if (tree_->layout().v2()) {
    if (tree_->has_processes(plan.cgroup)) {
      return fail("the cgroup {} holds processes, so on cgroup v2 it can hold no containers",
                  plan.cgroup);
    }
    // A restarting agent takes each container for a nested one of its own, makes a cgroup for it
    // in here, and exits if it cannot. It kills whatever it finds here, so this stays empty.
    if (instance_.under_mesos()) {
      if (auto made = tree_->create(plan.cgroup + "/mesos"); !made) return made;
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
  const cgroups::Usage usage = read_usage(tree_->layout(), plan.cgroup);
  report.memory = usage.memory;
  report.memory_limit = usage.memory_limit;
  report.cpu_time = usage.cpu;
  report.cpu_limit = usage.cpu_limit;
  return report;
}

Result<> Containment::prepare(const ContainerRecord& record) {
  if (!record.cgroup_plan.contained()) return {};
  if (!tree_) return fail(tree_.error());
  // On v2 runc takes a cgroup that exists as it is, and has no option for some of our settings.
  if (!record.cgroup_plan.moves() && !tree_->layout().v2()) return {};

  const ContainerId& id = record.container.id;
  Note note = notes_.get(id);
  note.cgroup = record.cgroup_plan.cgroup_of(id);
  notes_.put(id, note);
  if (auto made = tree_->create(note.cgroup); !made) return made;
  return tree_->set_limits(note.cgroup, cgroup_limits(own_limits(record), record.cgroup_plan));
}

void Containment::observe(ContainerRecord& record) {
  Container& container = record.container;
  container.limits = notes_.get(container.id).limits.value_or(container.limits);
  if (container.state == Container::State::kRunning && !held_.contains(container.id)) {
    if (const auto held = hold(record); held) {
      held_[container.id] = {record.scope, record.cgroup_plan.cgroup_of(container.id)};
    } else {
      kill_uncontained(record, held.error());
    }
  }
  if (container.state != Container::State::kExited) return;
  release(record);
  const Note note = notes_.get(container.id);
  container.oom_killed |= ended_by_oom(container, note.saw_oom);
  if (container.error.empty()) container.error = note.error;
}

Result<> Containment::set_limits(const ContainerRecord& record, const ContainerLimits& limits) {
  const Container& container = record.container;
  if (container.state == Container::State::kRunning && !container.identity.is_sandbox()) {
    const std::string cgroup = cgroup_of(record);
    const auto used = usage(cgroup);
    if (!used) return fail("the container's cgroup cannot be found");
    if (limits.memory && *limits.memory < used->working_set) {
      return fail(Error{fmt::format("the memory limit {} is below the {} MiB in use",
                                    *limits.memory, used->working_set.mebibytes_rounded_up()),
                        code_of(RuntimeError::kMemoryInUse)});
    }
    if (auto set = tree_->set_limits(cgroup, cgroup_limits(limits, record.cgroup_plan)); !set)
      return set;
    held_.erase(container.id);
  }
  Note note = notes_.get(container.id);
  note.limits = limits;
  notes_.put(container.id, note);
  return {};
}

std::optional<ResourceUsage> Containment::usage(const std::string& cgroup) const {
  if (!tree_ || cgroup.empty()) return std::nullopt;
  const auto memory = cgroups::read_memory(tree_->layout(), cgroup);
  if (!memory) return std::nullopt;
  return ResourceUsage{memory->working_set, memory->resident,
                       cgroups::count_tasks(tree_->layout(), cgroup)};
}

std::optional<ResourceUsage> Containment::usage(const CgroupPlan& plan,
                                                const std::vector<Container>& containers) const {
  std::optional<ResourceUsage> sum;
  for (const Container& container : containers) {
    const auto used = plan.contained() ? usage(plan.cgroup_of(container.id)) : std::nullopt;
    if (!used) continue;
    if (!sum) sum.emplace();
    sum->working_set += used->working_set;
    sum->resident += used->resident;
    sum->processes += used->processes;
  }
  return sum;
}

Result<> Containment::hold(const ContainerRecord& record) {
  if (!record.cgroup_plan.moves() && !is_guarded(record)) return {};
  auto done = prepare(record);
  if (done && is_guarded(record)) {
    guard_->watch(record.cgroup_plan.cgroup_of(record.container.id),
                  *cgroup_limits(own_limits(record), record.cgroup_plan).memory);
  }
  return done && record.cgroup_plan.moves() ? move(record) : done;
}

Result<> Containment::move(const ContainerRecord& record) {
  const ContainerId& id = record.container.id;
  const std::string cgroup = record.cgroup_plan.cgroup_of(id);
  if (auto moved = tree_->move_all(record.scope, cgroup); !moved) return moved;
  const std::string found = cgroup_of_main_process(tree_->layout(), record);
  // A privileged container may have made cgroups of its own beneath ours.
  if (found.empty() || found.starts_with(cgroup)) return {};
  return fail("its process stays in the cgroup {}", found);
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

// An idle cgroup is not harmless: on v1 Mesos cannot lower the executor's quota below a child's.
void Containment::release(const ContainerRecord& record) {
  const ContainerId& id = record.container.id;
  held_.erase(id);
  if (!record.cgroup_plan.contained() || !tree_) return;
  const std::string cgroup = record.cgroup_plan.cgroup_of(id);
  guard_->forget(cgroup);
  if (cgroups::count_oom_kills(tree_->layout(), cgroup) > 0) note_oom(id);
  // In a shared PID namespace the children outlive the main process, and the runtime looks for them
  // in the scope.
  if (record.cgroup_plan.moves()) tree_->kill_all(cgroup);
  tree_->lift_cpu_quota(cgroup);
  tree_->remove_recursively(cgroup);
}

void Containment::forget(const ContainerRecord& record, bool was_last) {
  release(record);
  notes_.erase(record.container.id);
  // The runtime makes the executor's cgroup in the hierarchies that Mesos does not use, and neither
  // of them removes it there. In the other hierarchies the executor is in it, so it stays.
  const CgroupPlan& plan = record.cgroup_plan;
  if (was_last && instance_.under_mesos() && plan.contained() && tree_ &&
      tree_->has_processes(plan.cgroup)) {
    tree_->remove(plan.cgroup);
  }
}

// Files in /dev/shm outlive their writer, and stay charged to the executor. With its whole limit
// each time, a container that keeps crashing could fill the executor's cgroup and end every pod.
Result<> Containment::deduct_shared_memory(Bytes& limit, const CgroupPlan& plan, pid_t sandbox,
                                           const std::vector<Container>& siblings) const {
  struct statvfs shm {};
  if (!instance_.under_mesos() || !plan.contained() || !tree_ ||
      statvfs(fmt::format("/proc/{}/root/dev/shm", sandbox).c_str(), &shm) != 0) {
    return {};
  }
  Bytes orphaned(static_cast<std::int64_t>((shm.f_blocks - shm.f_bfree) * shm.f_frsize));
  for (const Container& sibling : siblings) {
    orphaned -= cgroups::shared_memory(tree_->layout(), plan.cgroup_of(sibling.id));
  }
  if (orphaned <= Bytes()) return {};
  limit -= orphaned;
  if (limit >= contract::kLeastContainerMemory) return {};
  return fail(
      "files in /dev/shm hold {} MiB, which leaves no room in the container's memory limit; "
      "replace the pod, and raise the limit",
      orphaned.mebibytes_rounded_up());
}

std::string Containment::cgroup_of(const ContainerRecord& record) const {
  if (record.cgroup_plan.contained()) return record.cgroup_plan.cgroup_of(record.container.id);
  return tree_ ? cgroup_of_main_process(tree_->layout(), record) : "";
}

void Containment::kill_if_out_of_reach(const ContainerRecord& record) const {
  if (tree_ && record.cgroup_plan.moves() && record.shares_pid_namespace) {
    tree_->kill_all(record.cgroup_plan.cgroup_of(record.container.id));
  }
}

void Containment::saw_oom_kill(const ContainerId& id) {
  note_oom(id);
  last_oom_kill_ = loop_.now();
}

// A pod's task ends once its sandbox has gone, and Mesos then lowers the executor's CPU quota. On
// cgroup v1 that fails while the kernel holds a removed cgroup with a larger quota, and Mesos then
// ends the executor.
Duration Containment::time_until_oom_victims_go() const {
  if (!instance_.under_mesos() || (tree_ && tree_->layout().v2())) return 0s;
  return std::max<Duration>(last_oom_kill_ + kOomVictimHeld - loop_.now(), 0s);
}

void Containment::note_oom(const ContainerId& id) {
  Note note = notes_.get(id);
  note.saw_oom = true;
  notes_.put(id, note);
}

void Containment::kill_outgrown(const std::string& cgroup) {
  log::info("killing container {:.12}, which stays over its memory limit", base_name(cgroup));
  note_oom(ContainerId(base_name(cgroup)));
  tree_->kill_all(cgroup);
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
    if (auto moved = tree_->move_all(held.scope, held.cgroup); !moved) outcome = moved;
  }
  outcome ? moving_execs_.clear() : moving_execs_.report(outcome.error().message);
}

void Containment::keep_only(const std::function<bool(const ContainerId&)>& exists) {
  for (const ContainerId& id : notes_.ids()) {
    if (exists(id)) continue;
    const std::string cgroup = notes_.get(id).cgroup;
    if (tree_ && base_name(cgroup) == id.str()) tree_->remove_recursively(cgroup);
    notes_.erase(id);
  }
}

}  // namespace minion::executor
