#include "minion/status/describe.h"

#include <algorithm>

#include "common/base/process.h"

namespace minion::status {
namespace {

using contract::ConnectionState;
using supervisor::State;

std::chrono::seconds seconds_between(TimePoint earlier, TimePoint later) {
  return std::chrono::duration_cast<std::chrono::seconds>(later - earlier);
}

Process describe_process(const ChildSnapshot& snapshot, TimePoint now) {
  const auto& [child, info] = snapshot;
  Process process{.role = child.role,
                  .pid = info.pid,
                  .state = child.state,
                  .restarts = child.restarts(),
                  .log = info.log_path,
                  .log_dropped = info.log_dropped};
  if (child.alive()) process.uptime = seconds_between(child.started_at, now);
  if (info.reported_at) process.report_age = seconds_between(*info.reported_at, now);
  if (const auto& exit = child.last_exit) {
    process.last_exit =
        LastExit{exit->code, exit->signal, exit->str(), info.exit_message, info.exited_at};
  }
  return process;
}

// Completes "the executor ...", or is empty if all is well.
std::string process_problem(const ChildSnapshot& snapshot, TimePoint now) {
  constexpr int kFailuresWorthShowing = 3;
  constexpr Duration kSilenceWorthShowing = 5s;
  const auto& [child, info] = snapshot;
  std::string last_exit = child.last_exit ? child.last_exit->str() : "";
  if (!info.exit_message.empty()) last_exit += ": " + info.exit_message;
  const std::string see_log = fmt::format("see 'minion logs {}'", to_string(child.role));

  switch (child.state) {
    case State::kWaiting:
      return fmt::format("is down, and about to be restarted; it {}; {}", last_exit, see_log);
    case State::kStarting: return "is starting";
    case State::kKilled: return "has been killed, and has not ended yet";
    case State::kFailed:
      return fmt::format("cannot run: {}; once that is mended, send the minion SIGHUP",
                         info.exit_message);
    case State::kRunning:
      if (now - child.heard_at >= kSilenceWorthShowing) {
        return fmt::format("has sent no heartbeat for {}s, and will be replaced if it stays silent",
                           (now - child.heard_at) / 1s);
      }
      if (child.failures < kFailuresWorthShowing) return "";
      return fmt::format("has failed {} times in a row; last it {}; {}", child.failures, last_exit,
                         see_log);
    case State::kStopping:
    case State::kStopped: break;
  }
  return "";
}

void add_problems(const ChildSnapshot& snapshot, TimePoint now,
                  std::vector<std::string>& problems) {
  const std::string_view name = to_string(snapshot.child.role);
  const auto add = [&](const std::string& problem) {
    const auto covers = [&](const std::string& shown) {
      return shown.find(problem) != std::string::npos;
    };
    if (problem.empty() || std::any_of(problems.begin(), problems.end(), covers)) return;
    problems.push_back(fmt::format("{}: {}", name, problem));
  };
  if (const std::string wrong = process_problem(snapshot, now); !wrong.empty()) {
    problems.push_back(fmt::format("the {} {}", name, wrong));
  }
  add(snapshot.info.log_problem);
  // The last report of a process that has ended says nothing about the next one's problems.
  if (snapshot.child.state != State::kRunning) return;

  const auto& report = snapshot.info.report;
  if (!report) return add(report.error().message);
  for (const std::string& problem : report->problems) add(problem);
  // These are not among a child's own problems, which would count against it in an upgrade.
  const auto credentials =
      std::visit([](const auto& details) { return details.credentials; }, report->details);
  for (const std::string& problem : http::expiry_problems(credentials, WallClock::now()))
    add(problem);
  const auto* executor = std::get_if<contract::ExecutorReport>(&report->details);
  if (executor == nullptr) return;
  for (const auto& [key, title, connection] : connections_of(*executor)) {
    if (connection.state == ConnectionState::kConnected ||
        connection.state == ConnectionState::kUnused) {
      continue;
    }
    add(connection.problem.empty() ? fmt::format("the {} connection is not up yet", title)
                                   : connection.problem);
  }
}

}  // namespace

Instance describe(const SupervisorSnapshot& snapshot, TimePoint now) {
  Instance instance{.pid = snapshot.pid,
                    .state = snapshot.stopping ? InstanceState::kStopping : InstanceState::kRunning,
                    .version = std::string(version()),
                    .under_mesos = snapshot.under_mesos,
                    .root_dir = snapshot.root_dir,
                    .uptime = seconds_between(snapshot.started_at, now)};
  if (snapshot.stopping) instance.problems.emplace_back("the minion is stopping");
  if (snapshot.suspended) instance.problems.emplace_back("the minion is starting a new revision");
  for (const ChildSnapshot& child : snapshot.children) {
    instance.processes.push_back(describe_process(child, now));
    if (!snapshot.suspended) add_problems(child, now, instance.problems);
    if (!child.info.report) continue;
    const auto* info = &child.info.report->details;
    if (const auto* report = std::get_if<contract::ExecutorReport>(info)) {
      instance.executor = *report;
    } else {
      instance.proxy = std::get<contract::ProxyReport>(*info);
    }
  }
  return instance;
}

}  // namespace minion::status
