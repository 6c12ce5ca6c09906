#include "minion/status/instance.h"

#include <algorithm>

#include "common/base/process.h"

namespace minion::status {
namespace {

using supervisor::Role;
using supervisor::State;

// Never 0, which a careless script would hand to kill.
Json pid_or_null(pid_t pid) {
  return pid > 0 ? Json(pid) : Json();
}

Json describe_exit(const Process& process) {
  const auto& exit = process.child.last_exit;
  if (!exit) return {};
  return Json::object({{"code", exit->code},
                       {"signal", exit->signal != 0 ? Json(exit->signal) : Json()},
                       {"reason", exit->str()},
                       {"message", process.observed.last_words},
                       {"time", format_time(process.observed.exited_at)}});
}

Json describe_process(const Process& process, TimePoint now) {
  const auto& [child, observed] = process;
  const bool reported = !observed.report.empty();
  return Json::object(
      {{"name", to_string(child.role)},
       {"pid", pid_or_null(observed.pid)},
       {"state", to_string(child.state)},
       {"restarts", child.restarts()},
       {"uptimeSeconds", child.alive() ? Json((now - child.started_at) / 1s) : Json()},
       {"lastExit", describe_exit(process)},
       {"reportAgeSeconds", reported ? Json((now - observed.reported_at) / 1s) : Json()},
       {"log", observed.log_path},
       {"logBytesDropped", observed.log_dropped.count}});
}

// Completes "the executor ...", or is empty if all is well.
std::string ailment(const Process& process, TimePoint now) {
  constexpr int kFailuresWorthShowing = 3;
  constexpr Duration kSilenceWorthShowing = 5s;
  const auto& [child, observed] = process;
  std::string last_exit = child.last_exit ? child.last_exit->str() : "";
  if (!observed.last_words.empty()) last_exit += ": " + observed.last_words;
  const std::string see_log = fmt::format("see 'minion logs {}'", to_string(child.role));

  switch (child.state) {
    case State::kWaiting:
      return fmt::format("is down, and about to be restarted; it {}; {}", last_exit, see_log);
    case State::kStarting: return "is starting";
    case State::kKilled: return "has been killed, and has not ended yet";
    case State::kFailed:
      return fmt::format("cannot run: {}; once that is mended, send the minion SIGHUP",
                         observed.last_words);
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

void add_problems(const Process& process, JsonView report, TimePoint now,
                  std::vector<std::string>& problems) {
  const std::string_view name = to_string(process.child.role);
  const auto add = [&](const std::string& problem) {
    const auto covers = [&](const std::string& shown) {
      return shown.find(problem) != std::string::npos;
    };
    if (problem.empty() || std::any_of(problems.begin(), problems.end(), covers)) return;
    problems.push_back(fmt::format("{}: {}", name, problem));
  };
  if (const std::string wrong = ailment(process, now); !wrong.empty()) {
    problems.push_back(fmt::format("the {} {}", name, wrong));
  }
  add(process.observed.log_problem);
  // What troubled a process that has ended may not trouble the next one.
  if (process.child.state != State::kRunning) return;
  for (const auto& problem : report["problems"].strings()) add(problem);
  for (const auto& [peer, connection] : report["connections"].members()) {
    const std::string_view state = connection["state"].text();
    if (state != "unavailable" && state != "connecting") continue;
    const std::string problem = connection["problem"].string();
    add(problem.empty() ? fmt::format("the {} connection is not up yet", peer_name(peer))
                        : problem);
  }
}

Json common_members(pid_t pid, std::string_view state, const std::vector<std::string>& problems) {
  return Json::object({{"formatVersion", kFormatVersion},
                       {"pid", pid_or_null(pid)},
                       {"state", state},
                       {"healthy", problems.empty()},
                       {"problems", problems},
                       {"processes", Json::array()},
                       {"pods", Json::array()}});
}

}  // namespace

std::string_view peer_name(std::string_view key) {
  if (key == "mesos") return "Mesos";
  if (key == "apiServer") return "API server";
  return key == "docker" ? "Docker" : key;
}

Json describe(const Instance& instance, TimePoint now) {
  std::vector<std::string> problems;
  if (instance.stopping) problems.emplace_back("the minion is stopping");
  Json executor;
  Json proxy;
  for (const Process& process : instance.processes) {
    Json& report = process.child.role == Role::kExecutor ? executor : proxy;
    report = Json::parse(process.observed.report).value_or(Json());
    add_problems(process, report, now, problems);
  }

  Json described =
      common_members(instance.pid, instance.stopping ? "stopping" : "running", problems);
  described.set("version", version())
      .set("mode", instance.under_mesos ? "mesos" : "standalone")
      .set("rootDir", instance.root_dir)
      .set("uptimeSeconds", (now - instance.started_at) / 1s)
      .set("processes", Json::array_of(instance.processes, [&](const Process& process) {
             return describe_process(process, now);
           }));
  for (const auto& [key, value] : executor.members()) {
    if (value && (key == "pods" || !described[key])) described.set(key, value);
  }
  if (proxy) described.set("proxy", proxy.erase("problems"));
  return described;
}

Json describe_unreachable(pid_t pid, std::string_view reason) {
  return common_members(pid, "unreachable", {fmt::format("cannot ask this minion: {}", reason)});
}

}  // namespace minion::status
