// `minion-scheduler roll` chooses the nodes and their pace. The scheduler does the rest; see
// core/agents/upgrade_minions.h.
#include <deque>

#include "common/base/strings.h"
#include "scheduler/commands/await_network.h"
#include "scheduler/commands/commands.h"
#include "scheduler/commands/outdated_node.h"
#include "scheduler/model/budget.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

constexpr Duration kBetweenRenewals = kRetireLifetime / 6;

std::string_view request_for(const RollOptions& options) {
  if (options.evict) return options.force ? kRetireByForcedEviction : kRetireByEviction;
  return options.force ? kRetireByForce : kRetireIfOutdated;
}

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
      if (auto sound = check_upgraded(*nodes); !sound) co_return sound;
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
  // Nodes whose upgrade an earlier roll began go first, so that they count against
  // --max-unavailable.
  void queue_outdated(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) {
      if (!is_outdated(node, current_) && !is_rolling(node)) continue;
      if (!known_.insert(node.meta.name).second) continue;
      waiting_.insert(is_rolling(node) ? waiting_.begin() : waiting_.end(), node.meta.name);
    }
  }

  // Otherwise each new roll would get one node further than the last.
  Result<> check_upgraded(const std::vector<Node>& nodes) const {
    for (const Node& node : nodes) {
      const auto failure = is_outdated(node, current_) ? std::nullopt : network_failure_of(node);
      if (failure) return fail("stopped at {}: {}", node.meta.name, *failure);
    }
    return {};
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
    const auto found = co_await operation_.find_node(name);
    if (!found) co_return fail(found.error());
    const TimePoint deadline = Clock::now() + options_.timeout;
    if (!*found) co_return co_await conclude(name, *found, deadline);
    const auto step = co_await look_at(**found);
    if (!step) co_return fail(step.error());
    if (step->reason_to_skip) co_return co_await skip(name, *step->reason_to_skip);
    Request request{name, (*found)->meta.annotation(contract::kExecutorIdAnnotation)};
    const auto asked = co_await ask(request);
    if (!asked) co_return asked;
    request.renewer = Job(operation_.loop(), keep_renewing(request));
    co_return co_await follow(request, deadline);
  }

  struct Request {
    std::string node;
    std::string executor;  // The one that ran there when the request was made.
    TimePoint renewed_at;
    bool was_late = false;  // A renewal was, for example because the API server was away.
    Job renewer;

    bool may_have_lapsed() const {
      return was_late || Clock::now() > renewed_at + kRetireLifetime / 2;
    }
  };

  Task<Result<>> ask(Request& request) {
    request.renewed_at = Clock::now();
    request.was_late = false;
    return operation_.ask_to_retire(request.node, request_for(options_), current_);
  }

  Task<> keep_renewing(Request& request) {
    for (;;) {
      co_await sleep(operation_.loop(), kBetweenRenewals);
      const auto renewed = co_await operation_.renew(request.node, current_);
      request.was_late = request.may_have_lapsed();
      if (renewed) request.renewed_at = Clock::now();
    }
  }

  // Otherwise a revision that passes its trial and then dies would end the pods of node after node,
  // since Mesos starts each one's minion afresh, and so up to date.
  static bool has_lost_its_minion(const Node& node, const Request& request) {
    return node.meta.annotation(contract::kExecutorIdAnnotation) != request.executor;
  }

  Task<Result<>> follow(Request& request, TimePoint deadline) {
    const std::string& name = request.node;
    std::string shown;
    for (bool in_place = false; Clock::now() < deadline;) {
      const auto found = co_await operation_.find_node(name);
      if (found && !*found) co_return co_await conclude(name, *found, deadline);
      if (found && in_place && has_lost_its_minion(**found, request)) {
        co_return fail(
            "its minion has ended during the upgrade, and so have its pods; see stderr in its "
            "sandbox");
      }
      if (found && !is_rolling(**found)) {
        if (!request.may_have_lapsed() || !is_outdated(**found, current_) || failure_of(**found)) {
          request.renewer.cancel();
          co_return co_await conclude(name, *found, deadline);
        }
        const auto asked = co_await ask(request);
        if (!asked) co_return asked;
      }
      if (found && !is_outdated(**found, current_) && (*found)->has_taint(kUnfitTaint)) {
        co_return fail("the new minion does not work; `kubectl describe node {}` says why", name);
      }
      Result<Step> step;
      if (!found) step = fail(found.error());
      if (found) step = co_await look_at(**found);
      if (step && step->reason_to_skip) co_return co_await skip(name, *step->reason_to_skip);
      if (step && step->method) in_place = step->method == UpgradeMethod::kInPlace;
      const std::string text = step ? step->progress : step.error().message;
      if (std::exchange(shown, text) != text) report(name, text);
      const Duration pause = step && step->method != UpgradeMethod::kEviction ? 100ms : 500ms;
      co_await sleep(operation_.loop(), pause);
    }
    co_return fail("it is not done after {} ({}); give a longer --timeout",
                   format_duration(options_.timeout), shown);
  }

  std::optional<std::string> failure_of(const Node& node) const {
    const auto upgrade = upgrade_of(node, current_);
    return upgrade && !upgrade->failure.empty() ? std::optional(upgrade->failure) : std::nullopt;
  }

  Task<Result<>> conclude(std::string name, std::optional<Node> node, TimePoint deadline) {
    operation_.settle(name);
    if (node && is_outdated(*node, current_)) {
      if (const auto cause = failure_of(*node)) {
        co_return fail("{}; the old minion runs on", *cause);
      }
      co_return fail("the request has been taken back, or the leader now starts another executor");
    }
    if (node) {
      const Callback on_waiting = [this, name] { report(name, "waiting for its pod network"); };
      const auto connected = co_await network_.wait(name, deadline, on_waiting);
      if (!connected) co_return connected;
    }
    ++done_;
    report(name, node ? "up to date" : "its Node has been deleted");
    co_return Result<>();
  }

  // Where a node stands.
  struct Step {
    std::string progress;
    std::optional<UpgradeMethod> method;  // Unset unless the upgrade is under way.
    std::optional<std::string> reason_to_skip;
  };

  Task<Result<Step>> look_at(Node node) {
    if (node.has_taint(kUnreachableTaint))
      co_return Step{.reason_to_skip = "its agent is unreachable"};
    if (!is_outdated(node, current_)) co_return Step{"starting the new minion"};
    if (!is_to_be_evicted(node, current_, options_)) {
      const auto upgrade = upgrade_of(node, current_);
      if (!upgrade || upgrade->progress.empty()) co_return Step{"waiting for the scheduler"};
      co_return Step{upgrade->progress, UpgradeMethod::kInPlace};
    }
    const auto pods = co_await pods_to_evict(operation_, node.meta.name);
    if (!pods) co_return fail(pods.error());
    const auto progress = co_await progress_of_eviction(node, *pods);
    if (!progress) co_return fail(progress.error());
    co_return Step{*progress, UpgradeMethod::kEviction, reason_to_spare(*pods, options_)};
  }

  Task<Result<std::string>> progress_of_eviction(Node node, std::vector<Pod> pods) {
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
  NetworkWaiter network_{operation_};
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
  FlagSet flags(
      "minion-scheduler roll", "",
      "Gives each outdated node the current minion. That is done in place, under its running pods, "
      "if they can follow the change. Otherwise they are evicted first, as their "
      "disruption budgets allow. It stops at the first node that fails.");
  flags.add("max-unavailable", roll.max_unavailable, 1, 100, "How many nodes to upgrade at once.");
  flags.add("timeout", roll.timeout, "How long one node may take.");
  flags.add("force", roll.force, "Also evicts pods that no controller would replace.");
  flags.add("evict", roll.evict, "Evicts the pods even where an upgrade in place is possible.");
  flags.add("dry-run", roll.dry_run, "Only says which way each node would be upgraded, and why.");
  return Operation::run("roll", flags, options, arguments, [&](Operation& operation) {
    return roll.dry_run ? show_roll(operation, roll) : roll_outdated_nodes(operation, roll);
  });
}

}  // namespace minion::scheduler
