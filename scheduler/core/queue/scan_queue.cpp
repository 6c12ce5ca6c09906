#include "scheduler/core/queue/scan_queue.h"

#include "scheduler/core/tasks/failed_launch.h"

namespace minion::scheduler {
namespace {

// A pod is tested at least this often, even if nothing changes.
constexpr Duration kLongestBetweenTests = 60s;

// One decision makes at most this many tests of a pod against an agent. The next one continues.
constexpr std::int64_t kMostTestsInOneDecision = 50'000;
// Preparing a pod's rules costs about as much as this many tests.
constexpr std::int64_t kTestsToPrepareOnePod = 10;

}  // namespace

void QueueScanner::run() {
  queue_.begin_scan_if_due();
  FeasibilityCheck feasibility(agents_, queue_, candidates_);
  std::int64_t tests = 0;
  for (std::int64_t pods = 1; tests < kMostTestsInOneDecision; ++pods) {
    QueuedPod* queued = queue_.take_due_for_test();
    if (queued == nullptr) break;
    review(*queued, feasibility);
    tests = feasibility.tests() + pods * kTestsToPrepareOnePod;
  }
  queue_.count_tests(tests);
}

void QueueScanner::review(QueuedPod& queued, FeasibilityCheck& feasibility) {
  const TimePoint backoff_until = queued.tracked().backoff_until();
  if (context_.now() < backoff_until) return queue_.test_at(backoff_until, queued);
  if (Refusal barred = why_not_launched_again(queued.tracked())) {
    queue_.bar(queued, std::move(*barred));
  } else if (queued.demand()) {
    test_against_agents(queued, feasibility);
  } else {
    queue_.set_reason(queued, queued.demand().error().message);
  }
  queue_.test_at(context_.now() + kLongestBetweenTests, queued);
  queue_.publish_reason(queued);
}

void QueueScanner::test_against_agents(QueuedPod& queued, FeasibilityCheck& feasibility) {
  const Placer placer = candidates_.placer_for(queued.pod(), *queued.demand());
  if (queued.reservation() && !pre_binder_.review(queued, placer)) return;
  const bool overdue = queued.is_feasible() && queued.offer_deadline() <= context_.now();
  FeasibilityCheck::Verdict verdict = feasibility.check(queued, placer, overdue);

  const bool unschedulable = verdict.feasible_agents == 0 || overdue;
  queue_.set_feasible_agents(queued, verdict.feasible_agents, unschedulable);
  if (unschedulable) {
    queue_.set_reason(queued, std::move(verdict.reason));
  } else {
    queue_.test_at(queued.offer_deadline(), queued);
  }
}

}  // namespace minion::scheduler
