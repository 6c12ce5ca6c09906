#include "scheduler/core/queue/pre_bind.h"

#include <algorithm>

namespace minion::scheduler {
namespace {

// Most preparations take less time than this, so the pod's owner is told only of longer ones.
constexpr Duration kQuietPreparation = 3s;

bool has_sent(const Reservation& reservation, const Write& write) {
  return std::ranges::count(reservation.preparation.writes, write) > 0;
}

}  // namespace

void PreBinder::begin(QueuedPod& queued, const std::string& node_name, Claim claim,
                      Preparation preparation) {
  for (const Write& write : preparation.writes) context_.act(action::Patch{queued.uid(), write});
  queue_.reserve(queued, node_name, std::move(claim.holds), std::move(preparation));
}

bool PreBinder::review(QueuedPod& queued, const Placer& placer) {
  const Reservation& reservation = *queued.reservation();
  const TrackedAgent* agent = agents_.find_by_node(reservation.node);
  const CandidateAgent idle = agent != nullptr ? candidates_.as_idle(*agent)
                                               : CandidateAgent{.refusal = "the agent is gone"};
  Refusal refusal = idle.filter(placer);
  const std::optional<Preparation> left = refusal ? std::nullopt : placer.pre_bind(idle.candidate);
  if (!refusal && !left) queue_.mark_prepared(queued);

  const Duration timeout = context_.settings().bind_timeout;
  const TimePoint deadline = reservation.since + timeout;
  if (!refusal && deadline <= context_.now()) {
    refusal = fmt::format("--bind-timeout is {}", format_duration(timeout));
  }
  queue_.test_at(deadline, queued);
  if (reservation.prepared) {
    if (refusal || left) queue_.unreserve(queued);
    return true;
  }

  const auto is_new = [&](const Write& write) { return !has_sent(reservation, write); };
  if (!refusal && std::ranges::any_of(left->writes, is_new)) {
    refusal = "the request was withdrawn or overtaken";
  }
  const TimePoint report_at = reservation.since + kQuietPreparation;
  if (refusal) {
    abandon(queued, *refusal);
  } else if (context_.now() < report_at) {
    queue_.test_at(report_at, queued);
  } else {
    queue_.set_reason(queued,
                      fmt::format("the pod waits on {} for {}", reservation.node, left->awaited));
  }
  return false;
}

void PreBinder::write_ended(const kube::Uid& uid, const Write& write, const Result<>& outcome) {
  QueuedPod* queued = queue_.find(uid);
  if (outcome || queued == nullptr || !queued->reservation() || queued->reservation()->prepared ||
      !has_sent(*queued->reservation(), write)) {
    return;
  }
  abandon(*queued, outcome.error().message);
  // The review writes the new reason to the pod's condition.
  pods_.review_soon(uid);
}

void PreBinder::abandon(QueuedPod& queued, const std::string& why) {
  const Reservation& reservation = *queued.reservation();
  for (const Write& write : reservation.preparation.undo) {
    context_.act(action::Patch{queued.uid(), write});
  }
  std::string failure = fmt::format("it waited in vain on {} for {}: {}", reservation.node,
                                    reservation.preparation.awaited, why);
  queue_.unreserve(queued);
  queue_.back_off(queued, std::move(failure));
}

}  // namespace minion::scheduler
