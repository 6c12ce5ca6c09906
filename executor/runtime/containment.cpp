#include "executor/runtime/containment.h"

#include <csignal>

#include "cgroups/usage.h"
#include "common/base/files.h"
#include "executor/runtime/pause_program.h"

namespace minion::executor {
namespace {

bool is_moved(const Placement& placement) {
  return placement.method == Placement::Method::kMove;
}

bool is_guarded(const Record& record) {
  const cgroups::Limits limits = cgroup_limits(record.limits, record.placement);
  return limits.memory && limits.over_memory == cgroups::OverMemory::kThrottle;
}

// Nothing if the process has ended, and its pid perhaps passed to another.
std::string cgroup_of_main_process(const cgroups::Layout& layout, const Record& record) {
  const auto membership = cgroups::read_membership(record.pid);
  const std::string path = membership ? membership->path(layout, "memory") : "";
  return path.find(record.container.id.str()) == std::string::npos ? "" : path;
}

}  // namespace

Containment::Containment(Loop& loop, Instance instance)
    : instance_(std::move(instance)),
      tree_(cgroups::Tree::open()),
      notes_(instance_.root_dir + "/containers"),
      next_gather_(loop) {
  if (tree_) guard_.emplace(loop, tree_->layout(), [this](auto& cgroup) { kill_outgrown(cgroup); });
}

Result<> Containment::establish(const Placement& placement) {
  if (!placement.contained()) return {};
  if (!tree_) return fail(tree_.error());
  if (auto made = tree_->create(placement.cgroup); !made) return made;

  if (tree_->layout().v2()) {
    if (tree_->has_processes(placement.cgroup)) {
      return fail("the cgroup {} holds processes, so on cgroup v2 it can hold no containers",
                  placement.cgroup);
    }
    // A restarting agent takes each container for a nested one of its own, makes a cgroup for it
    // in here, and exits if it cannot. It kills whatever it finds here, so this stays empty.
    if (instance_.under_mesos()) {
      if (auto made = tree_->create(placement.cgroup + "/mesos"); !made) return made;
    }
  }
  if (!is_moved(placement) || read_file(gate_path(instance_)) == pause_program()) return {};
  return replace_file(gate_path(instance_), pause_program(), 0555);
}

Result<> Containment::prepare(const Record& record) {
  if (!record.placement.contained()) return {};
  if (!tree_) return fail(tree_.error());
  // On v2 runc takes a cgroup that exists as it is, and has no option for some of our settings.
  if (!is_moved(record.placement) && !tree_->layout().v2()) return {};

  const ContainerId& id = record.container.id;
  Note note = notes_.get(id);
  note.cgroup = record.placement.cgroup_of(id);
  notes_.put(id, note);
  if (auto made = tree_->create(note.cgroup); !made) return made;
  return tree_->set_limits(note.cgroup, cgroup_limits(record.limits, record.placement));
}

void Containment::observe(Record& record) {
  Container& container = record.container;
  if (container.state == Container::State::kRunning && !held_.contains(container.id)) {
    if (const auto held = hold(record); held) {
      held_[container.id] = record.placement;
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

Result<> Containment::hold(const Record& record) {
  if (!is_moved(record.placement) && !is_guarded(record)) return {};
  auto done = prepare(record);
  if (done && is_guarded(record)) {
    guard_->watch(record.placement.cgroup_of(record.container.id),
                  *cgroup_limits(record.limits, record.placement).memory);
  }
  return done && is_moved(record.placement) ? move(record) : done;
}

Result<> Containment::move(const Record& record) {
  const ContainerId& id = record.container.id;
  const std::string cgroup = record.placement.cgroup_of(id);
  if (auto moved = tree_->move_all(scope_of(id), cgroup); !moved) return moved;
  const std::string found = cgroup_of_main_process(tree_->layout(), record);
  // A privileged container may have made cgroups of its own beneath ours.
  if (found.empty() || found.starts_with(cgroup)) return {};
  return fail("its process stays in the cgroup {}", found);
}

void Containment::kill_uncontained(const Record& record, const Error& cause) {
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
void Containment::release(const Record& record) {
  const ContainerId& id = record.container.id;
  held_.erase(id);
  if (!record.placement.contained() || !tree_) return;
  const std::string cgroup = record.placement.cgroup_of(id);
  guard_->forget(cgroup);
  if (cgroups::count_oom_kills(tree_->layout(), cgroup) > 0) note_oom(id);
  // In a shared PID namespace the children outlive the main process, and Docker seeks them in the
  // scope.
  if (is_moved(record.placement)) tree_->kill_all(cgroup);
  tree_->lift_cpu_quota(cgroup);
  tree_->remove_recursively(cgroup);
}

void Containment::forget(const Record& record) {
  release(record);
  notes_.erase(record.container.id);
}

std::string Containment::cgroup_of(const Record& record) const {
  if (record.placement.contained()) return record.placement.cgroup_of(record.container.id);
  return tree_ ? cgroup_of_main_process(tree_->layout(), record) : "";
}

void Containment::kill_if_out_of_reach(const Record& record) const {
  if (tree_ && is_moved(record.placement) && record.shares_pid_namespace) {
    tree_->kill_all(record.placement.cgroup_of(record.container.id));
  }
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

// Docker tells of an exec before its process exists.
void Containment::expect_exec() {
  gather_again(20ms);
}

void Containment::gather_again(Duration delay) {
  gather_strays();
  if (delay < 2s) next_gather_.after(delay, [this, delay] { gather_again(delay * 5 / 4); });
}

void Containment::gather_strays() {
  Result<> outcome;
  for (const auto& [id, placement] : held_) {
    if (!is_moved(placement)) continue;
    if (auto moved = tree_->move_all(scope_of(id), placement.cgroup_of(id)); !moved)
      outcome = moved;
  }
  outcome ? strays_.clear() : strays_.report(outcome.error().message);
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
