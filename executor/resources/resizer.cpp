#include "executor/resources/resizer.h"

#include "common/contract/task_size.h"

namespace minion::executor {
namespace {

constexpr Duration kResizeRetry = 5s;

// As in a kubelet's event.
std::string describe_sizes(const kube::PodSpec& pod) {
  Json init = Json::array();
  Json main = Json::array();
  for (const kube::Container& container : pod.containers) {
    const Json resources = kube::encode_requirements({container.requests, container.limits});
    (container.role == kube::Container::Role::kMain ? main : init)
        .push(Json::object({{"name", container.name}, {"resources", resources}}));
  }
  Json sizes = Json::object();
  sizes.set_unless_empty("initContainers", std::move(init)).set("containers", std::move(main));
  return sizes.dump();
}

}  // namespace

contract::CpuAndMemory PodResizer::size_of(const kube::PodSpec& pod) const {
  if (desired_.task.empty()) return contract::pod_resources(pod, desired_.defaults).requests;
  return contract::task_size(pod, desired_.defaults);
}

// The journal goes with the minion, but the pod's status tells what it had.
void PodResizer::recover_allocation() {
  if (journal_.has_allocation() || !desired_.room || desired_.stop) return;
  const std::optional<kube::PodSpec> had = contract::spec_before_pending_resize(*desired_.pod);
  if (had && desired_.room->available.covers(size_of(*had))) journal_.allocate(*had);
}

bool PodResizer::allocate() {
  recover_allocation();
  const PodPointer before = journal_.with_allocated_resources(*desired_.pod);
  pod_ = before ? before : desired_.pod;
  promised_ = size_ = size_of(pod_->spec);
  const std::optional<ResizePending> was_pending = std::exchange(state_.pending, std::nullopt);
  state_.awaits_room = false;
  // A pod that has not started has no allocation, but may have been resized since it got its task.
  const bool is_new = !journal_.has_allocation() && !desired_.task.empty();
  if ((!before && !is_new) || !desired_.room || desired_.stop) return false;

  const contract::CpuAndMemory wanted = size_of(desired_.pod->spec);
  state_.pending = check_room(wanted, before ? size_ : contract::CpuAndMemory(), *desired_.room);
  if (state_.pending) {
    state_.awaits_room = is_new;
    if (is_new) size_ = {};
    // If an extension task of the old size was lost, asking for that again could keep out a resize
    // that fits.
    const contract::CpuAndMemory held = smaller(size_, desired_.room->available);
    promised_ = state_.pending->infeasible ? size_ : larger(held, wanted);
    if (!was_pending || was_pending->infeasible != state_.pending->infeasible) {
      node_.record_warning(*pod_, "", fmt::format("Resize{}", state_.pending->reason()),
                           state_.pending->message);
    }
    return false;
  }
  if (!before) return false;

  // This comes first, so that an executor which is killed before the allocation repeats it.
  restart_where_policy_says(*before, *desired_.pod);
  journal_.allocate(desired_.pod->spec);
  pod_ = desired_.pod;
  promised_ = size_ = wanted;
  in_progress_ = true;
  state_.error.clear();
  if (!calling_) applying_.cancel();
  return true;
}

void PodResizer::restart_where_policy_says(const kube::Pod& before, const kube::Pod& after) {
  for (const Container& container : node_.runtime.observed().of(before.meta.uid)) {
    const kube::Container* was = before.spec.find_container(container.identity.name);
    if (was == nullptr || container.state == Container::State::kExited) continue;
    if (needs_restart(*was, *after.spec.find_container(was->name))) {
      journal_.mark_failed(container.id, ProbeResults::kResize);
    }
  }
}

bool PodResizer::carry_out(const Steps& steps, bool has_sandbox) {
  const bool runs = !steps.ending && (has_sandbox || (steps.start && !desired_.held));
  if (runs && !state_.awaits_room && !journal_.has_allocation()) journal_.allocate(pod_->spec);
  if (steps.resize && !applying_.running()) applying_ = Job(node_.loop, set_limits(*steps.resize));
  if (!steps.resize) state_.error.clear();
  runtime_busy_ =
      (steps.start && !state_.awaits_room) || !steps.stop.empty() || steps.ending || calling_;

  const std::optional<bool> was_in_progress = std::exchange(in_progress_, steps.resizing);
  if (was_in_progress == steps.resizing) return false;
  if (was_in_progress == true && !steps.ending) {
    node_.record_event(*pod_, "", "ResizeCompleted",
                       "Pod resize completed: " + describe_sizes(pod_->spec));
  }
  return true;
}

Task<> PodResizer::set_limits(ResizeStep step) {
  Runtime& runtime = node_.runtime;
  calling_ = true;
  auto setting = step.name == kSandboxName ? runtime.sandboxes().set_limits(step.id, step.limits)
                                           : runtime.containers().set_limits(step.id, step.limits);
  const Result<> outcome = co_await setting;
  calling_ = false;
  changed_();
  if (outcome) {
    state_.error.clear();
    co_return;
  }
  // The message may name the memory in use, which would make each attempt a new status to write.
  if (state_.error.empty()) {
    const std::string whose = step.name == kSandboxName ? "the pod" : "container " + step.name;
    state_.error = fmt::format("cannot resize {}: {}", whose, outcome.error().message);
    node_.record_warning(*pod_, "", "ResizeError", state_.error);
  }
  co_await sleep(node_.loop, kResizeRetry);
  changed_();
}

}  // namespace minion::executor
