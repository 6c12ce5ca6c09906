// `minion-scheduler roll` chooses the nodes and their pace. The scheduler does the rest; see
// core/agents/retire_executors.h.
#include <deque>

#include "common/base/strings.h"
#include "scheduler/commands/commands.h"
#include "scheduler/commands/operation.h"
#include "scheduler/model/budget.h"
#include "scheduler/model/executor_id.h"
#include "scheduler/model/names.h"
#include "scheduler/model/pod.h"

namespace minion::scheduler {
namespace {

struct RollOptions {
  int max_unavailable = 1;
  Duration timeout = 30min;
  bool force = false;
};

bool is_rolling(const Node& node) {
  return asks_for_upgrade(node.meta.annotation(kRetireAnnotation));
}

class Roll {
 public:
  Roll(Operation& operation, RollOptions options) : operation_(operation), options_(options) {}

  // An outdated agent may reconnect meanwhile, so this lists the Nodes again until it finds no
  // more.
  Task<Result<>> run() {
    const auto leader = co_await operation_.wait_for_leader();
    if (!leader) co_return fail(leader.error());
    current_ = leader->executor;
    say(fmt::format("The scheduler at {} starts the executor {}.", leader->address, current_));
    for (;;) {
      const auto nodes = co_await operation_.our_nodes();
      if (!nodes) co_return fail(nodes.error());
      queue_outdated(*nodes);
      if (waiting_.empty()) break;
      std::vector<Job> workers;
      for (; busy_workers_ < options_.max_unavailable; ++busy_workers_) {
        workers.emplace_back(operation_.loop(), take_nodes());
      }
      while (busy_workers_ > 0) co_await worker_ended_.wait();
      if (failure_) co_return fail(*failure_);
    }
    if (!skipped_.empty())
      co_return fail("these nodes are still outdated: {}", join(skipped_, ", "));
    say(known_.empty() ? "No node is outdated." : "Every node is up to date.");
    co_return Result<>();
  }

 private:
  // The label would say the same, but a new scheduler takes a while to set it.
  bool is_outdated(const Node& node) const {
    const mesos::ExecutorId executor(node.meta.annotation(contract::kExecutorIdAnnotation));
    return !executor.empty() && template_of(executor) != current_;
  }

  // Nodes whose upgrade an earlier roll began go first, so that they count against
  // --max-unavailable.
  void queue_outdated(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) {
      if (!is_outdated(node) && !is_rolling(node)) continue;
      if (!known_.insert(node.meta.name).second) continue;
      waiting_.insert(is_rolling(node) ? waiting_.begin() : waiting_.end(), node.meta.name);
    }
  }

  Task<> take_nodes() {
    while (!waiting_.empty() && !failure_) {
      const std::string name = waiting_.front();
      waiting_.pop_front();
      const auto rolled = co_await roll(name);
      if (!rolled && !failure_) failure_ = fail(rolled.error(), "stopped at {}", name).value();
    }
    --busy_workers_;
    worker_ended_.notify();
  }

  Task<Result<>> roll(std::string name) {
    const auto pods = co_await pods_to_evict(name);
    if (!pods) co_return fail(pods.error());
    if (const auto why = reason_to_skip(*pods)) co_return co_await skip(name, *why);
    const std::string_view request = options_.force ? kRetireByForce : kRetireIfOutdated;
    const auto asked = co_await operation_.ask_to_retire(name, request);
    if (!asked) co_return asked;
    co_return co_await follow(name);
  }

  std::optional<std::string> reason_to_skip(const std::vector<Pod>& pods) const {
    for (const Pod& pod : pods) {
      if (options_.force || !pod.controller.empty() || pod.terminating()) continue;
      return fmt::format(
          "no controller would replace the pod {}; give --force to evict it all the same",
          pod.meta.key());
    }
    return std::nullopt;
  }

  Task<Result<>> follow(std::string name) {
    const TimePoint deadline = Clock::now() + options_.timeout;
    for (std::string shown; Clock::now() < deadline;) {
      const auto found = co_await operation_.find_node(name);
      if (found && (!*found || !is_rolling(**found))) co_return conclude(name, *found);
      Result<std::vector<Pod>> pods = co_await pods_to_evict(name);
      std::optional<std::string> why;
      if (found && pods && is_outdated(**found)) why = reason_to_skip(*pods);
      if (found && (*found)->has_taint(kUnreachableTaint)) why = "its agent is unreachable";
      if (why) co_return co_await skip(name, *why);
      if (found && !is_outdated(**found) && (*found)->has_taint(kUnfitTaint)) {
        co_return fail("the new minion does not work; `kubectl describe node {}` says why", name);
      }
      Result<std::string> stage;
      if (!found || !pods) stage = fail(found ? pods.error() : found.error());
      if (stage) stage = co_await stage_of(**found, std::move(*pods));
      const std::string text = stage ? *stage : stage.error().message;
      if (std::exchange(shown, text) != text) report(name, text);
      co_await sleep(operation_.loop(), 500ms);
    }
    co_return fail("it is not done after {}; give a longer --timeout",
                   format_duration(options_.timeout));
  }

  Result<> conclude(const std::string& name, const std::optional<Node>& node) {
    operation_.settle(name);
    if (node && is_outdated(*node)) {
      return fail("the request has been taken back, or the leader now starts another executor");
    }
    ++done_;
    report(name, node ? "up to date" : "its Node has been deleted");
    return {};
  }

  Task<Result<std::string>> stage_of(Node node, std::vector<Pod> pods) {
    if (!is_outdated(node)) co_return "starting the new minion";
    if (!node.cordoned) co_return "waiting for the scheduler";
    if (pods.empty()) co_return "stopping the old minion";
    const std::string count =
        fmt::format("{} pod{} to go", pods.size(), pods.size() > 1 ? "s" : "");
    std::string obstacle;
    auto listing =
        operation_.for_each("/apis/policy/v1/poddisruptionbudgets", "", [&](JsonView json) {
          const Budget budget = decode_budget(json);
          for (const Pod& pod : pods) {
            if (budget.allowed > 0 || pod.terminating() || pod.meta.ns != budget.meta.ns) continue;
            if (!budget.pods || !budget.pods->matches(pod.meta.labels)) continue;
            obstacle = fmt::format("; {} waits for the PodDisruptionBudget {}", pod.meta.key(),
                                   budget.meta.name);
          }
        });
    const auto listed = co_await listing;
    if (!listed) co_return fail(listed.error());
    co_return count + obstacle;
  }

  Task<Result<std::vector<Pod>>> pods_to_evict(std::string node) {
    std::vector<Pod> pods;
    const std::string query = "fieldSelector=" + http::escape("spec.nodeName=" + node) + "&";
    auto listing = operation_.for_each("/api/v1/pods", query, [&](JsonView json) {
      Pod pod = decode_pod(json);
      const bool has_task = pod.meta.annotations.contains(contract::kTaskIdAnnotation);
      if (has_task && !pod.finished() && !pod.is_daemon()) pods.push_back(std::move(pod));
    });
    const auto listed = co_await listing;
    if (!listed) co_return fail(listed.error());
    co_return pods;
  }

  // This withdraws the request even if this roll made none, since an earlier roll may have left
  // one.
  Task<Result<>> skip(std::string name, std::string why) {
    co_await operation_.withdraw(name);
    skipped_.push_back(name);
    report(name, "left as it is, because " + why);
    co_return Result<>();
  }

  void report(const std::string& name, const std::string& progress) const {
    say(fmt::format("[{}/{}] {}: {}", done_, known_.size(), name, progress));
  }

  Operation& operation_;
  RollOptions options_;
  mesos::ExecutorId current_;
  std::set<std::string> known_;
  std::deque<std::string> waiting_;
  std::vector<std::string> skipped_;
  std::size_t done_ = 0;
  int busy_workers_ = 0;
  Wakeup worker_ended_;
  std::optional<Error> failure_;
};

Task<Result<>> roll_outdated_nodes(Operation& operation, RollOptions options) {
  Roll roll(operation, options);
  co_return co_await roll.run();
}

}  // namespace

int roll_command(const Arguments& arguments) {
  RollOptions roll;
  Options options;
  FlagSet flags("minion-scheduler roll", "",
                "Gives each outdated node the current minion. Its pods are evicted first, as their "
                "disruption budgets allow. It stops at the first node that fails.");
  flags.add("max-unavailable", roll.max_unavailable, 1, 100, "How many nodes to upgrade at once.");
  flags.add("timeout", roll.timeout, "How long one node may take.");
  flags.add("force", roll.force, "Also evicts pods that no controller would replace.");
  return Operation::run("roll", flags, options, arguments,
                        [&](Operation& operation) { return roll_outdated_nodes(operation, roll); });
}

}  // namespace minion::scheduler
