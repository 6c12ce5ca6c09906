// `minion-scheduler status` and `why`: the page, for a terminal.
#include <unistd.h>

#include <cmath>

#include "common/base/strings.h"
#include "common/base/table.h"
#include "scheduler/commands/commands.h"
#include "scheduler/commands/operation.h"
#include "scheduler/web/port.h"

namespace minion::scheduler {
namespace {

struct QueryOptions {
  bool json = false;
  std::string server;
};

void add_query_flags(FlagSet& flags, QueryOptions& query) {
  flags.add("json", query.json, "Prints the scheduler's answer as it is.");
  flags.add("server", query.server,
            "The HOST:PORT that leads to the scheduler, such as a tunnel's, in place of its own.");
}

std::string cores_text(JsonView millicpu) {
  return fmt::format("{:g}", millicpu.number() / 1000);
}

std::string memory_text(JsonView bytes) {
  const double mebi = bytes.number() / (1 << 20);
  return mebi < 1024 ? fmt::format("{:.0f}Mi", mebi) : fmt::format("{:.1f}Gi", mebi / 1024);
}

// '#' is what this framework uses, and '+' what other frameworks use.
std::string bar_text(JsonView gauge, std::string (*text)(JsonView)) {
  constexpr std::size_t kWidth = 10;
  const auto width = [&](const char* part) {
    const double share = gauge[part].number() / std::max(gauge["offered"].number(), 1.0);
    return std::min(kWidth, static_cast<std::size_t>(std::ceil(share * kWidth)));
  };
  std::string bar(width("used"), '#');
  bar.resize(width("allocated"), '+');
  bar.resize(kWidth, '.');
  return fmt::format("[{}] {}/{}", bar, text(gauge["used"]), text(gauge["offered"]));
}

// "68Mi/150Mi/196Mi" for what is requested, used and held, and " (+64Mi)" while more is wanted.
std::string holding_text(JsonView holding, std::string (*text)(JsonView), bool with_use) {
  if (!holding) return "";
  std::string all = text(holding["requested"]);
  if (with_use) all += "/" + (holding["used"] ? text(holding["used"]) : "?");
  all += "/" + text(holding["held"]);
  return holding["wanted"] ? fmt::format("{} (+{})", all, text(holding["wanted"])) : all;
}

std::string cpu_holding_text(JsonView pod) {
  return holding_text(pod["resources"]["millicpu"], cores_text, false);
}

std::string memory_holding_text(JsonView pod) {
  return holding_text(pod["resources"]["memoryBytes"], memory_text, true);
}

std::string extensions_text(JsonView totals) {
  if (totals["tasks"].integer() == 0 && totals["waiting"].integer() == 0) return "";
  return fmt::format("{} tasks hold {} CPUs and {} more; {} requests wait for Mesos",
                     cell(totals["tasks"]), cores_text(totals["millicpu"]),
                     memory_text(totals["memoryBytes"]), cell(totals["waiting"]));
}

std::string pod_key(JsonView pod) {
  return cell(pod["namespace"]) + "/" + cell(pod["name"]);
}

std::string list_text(JsonView list, const Row& heading, Row (*row)(JsonView)) {
  const std::string text = table(heading, list["items"].map(row));
  const auto more = list["matching"].integer() - static_cast<std::int64_t>(list["items"].size());
  return more > 0 ? text + fmt::format("... and {} more; see --filter and --limit\n", more) : text;
}

std::string rate_text(JsonView history) {
  std::int64_t bound = 0;
  double total = 0;
  double longest = 0;
  for (const JsonView step : history["steps"].items()) {
    bound += step["bound"].integer();
    total += step["bound"].number() * step["meanSeconds"].number();
    longest = std::max(longest, step["longestSeconds"].number());
  }
  const auto minutes = history["stepSeconds"].integer() * std::ssize(history["steps"].items()) / 60;
  std::string count = fmt::format("{} in the last {} minutes", bound, minutes);
  if (bound == 0) return count;
  return fmt::format("{}, after {:.2f}s on average and {:.2f}s at most", count,
                     total / static_cast<double>(bound), longest);
}

std::string facts_text(const std::vector<std::pair<std::string_view, std::string>>& facts) {
  std::string text;
  for (const auto& [name, value] : facts) {
    if (!value.empty()) text += fmt::format("{:14}{}\n", name, printable(value, 4000));
  }
  return text;
}

std::string upgrades_text(JsonView totals) {
  if (totals["upgrading"].integer() == 0 && totals["failed"].integer() == 0) return "";
  return fmt::format("{} under way, {} failed", cell(totals["upgrading"]), cell(totals["failed"]));
}

Row agent_row(JsonView agent) {
  const char* minion = agent["outdated"].boolean()        ? "outdated"
                       : agent["executor"].text().empty() ? ""
                                                          : "current";
  return {cell(agent["hostname"]),
          cell(agent["state"]),
          cell(agent["pods"]),
          bar_text(agent["millicpu"], cores_text),
          bar_text(agent["memoryBytes"], memory_text),
          minion,
          cell(agent["version"]),
          cell(agent["revision"])};
}

Row upgrade_row(JsonView upgrade) {
  return {cell(upgrade["hostname"]),
          upgrade["failure"] ? "failed: " + cell(upgrade["failure"]) : cell(upgrade["progress"])};
}

std::string status_text(JsonView status) {
  std::string text = facts_text({{"Leader:", cell(status["leader"])},
                                 {"Framework:", cell(status["framework"])},
                                 {"Master:", cell(status["master"])},
                                 {"Executor:", cell(status["executor"])}});
  if (const JsonView totals = status["totals"]) {
    text += facts_text({{"Agents:", fmt::format("{}, of which {} outdated; {} more unreachable",
                                                cell(totals["agents"]), cell(totals["outdated"]),
                                                cell(totals["unreachable"]))},
                        {"Upgrades:", upgrades_text(totals["upgrades"])},
                        {"Tasks:", cell(totals["tasks"])},
                        {"Extensions:", extensions_text(totals["extensions"])},
                        {"Pending:", cell(totals["pending"])},
                        {"Bound:", rate_text(status["history"])}});
  }
  for (const std::string& problem : status["problems"].strings()) {
    text += facts_text({{"Problem:", problem}});
  }
  text += list_text(status["agents"],
                    {"AGENT", "STATE", "PODS", "CPU", "MEMORY", "MINION", "VERSION", "REVISION"},
                    agent_row);
  text += table({"UPGRADE OF", "PROGRESS"}, status["upgrades"].map(upgrade_row));
  text += table({"ABOVE ITS REQUEST", "NODE", "MEMORY REQ/USED/HELD"},
                status["aboveRequests"].map([](JsonView pod) {
                  return Row{pod_key(pod), cell(pod["node"]), memory_holding_text(pod)};
                }));
  const Row pod_heading = {"POD", "PHASE", "NODE", "CPU REQ/HELD", "MEMORY REQ/USED/HELD", "TASK"};
  text += list_text(status["pods"], pod_heading, [](JsonView pod) {
    return Row{pod_key(pod),          cell(pod["phase"]),       cell(pod["node"]),
               cpu_holding_text(pod), memory_holding_text(pod), cell(pod["task"])};
  });
  return text + list_text(status["pending"], {"PENDING POD", "FOR", "REASON"}, [](JsonView pod) {
           return Row{pod_key(pod), age(pod["waitingSeconds"]), cell(pod["reason"])};
         });
}

std::string why_text(JsonView pod) {
  const auto noted = [](const std::string& amounts, const char* note) {
    return amounts.empty() ? "" : fmt::format("{}, as {}", amounts, note);
  };
  const std::string task =
      pod["task"] ? fmt::format("{} ({})", cell(pod["task"]), cell(pod["taskState"])) : "";
  return printable(pod_key(pod) + ": " + cell(pod["reason"]), 4000) + "\n\n" +
         facts_text({{"UID:", cell(pod["uid"])},
                     {"Phase:", cell(pod["phase"])},
                     {"Waiting for:", age(pod["waitingSeconds"])},
                     {"Node:", cell(pod["node"])},
                     {"Task:", task},
                     {"CPU:", noted(cpu_holding_text(pod), "requested/held")},
                     {"Memory:", noted(memory_holding_text(pod), "requested/used/held")},
                     {"Sandbox:", cell(pod["sandbox"])},
                     {"Last failure:", cell(pod["lastFailure"])}});
}

Task<Result<>> show_answer(Operation& operation, QueryOptions query, std::string path,
                           std::string (*render)(JsonView)) {
  const auto answer = co_await operation.ask_leader(path, query.server);
  if (!answer) co_return fail(answer.error());
  const std::string text =
      query.json ? std::string(trim(answer->dump_indented())) + "\n" : render(*answer);
  const auto written = write_all(STDOUT_FILENO, text);
  if ((*answer)["problems"].size() > 0) co_return fail("the scheduler has problems");
  co_return written;
}

}  // namespace

int status_command(const Arguments& arguments) {
  QueryOptions query;
  Options options;
  std::string filter;
  int limit = 50;
  FlagSet flags("minion-scheduler status", "",
                "Shows the leader, its agents, their pods, and the pods that wait. Exits with 1 if "
                "the scheduler has a problem.");
  add_query_flags(flags, query);
  flags.add("filter", filter, "Lists only what has this in its name, UID, state or reason.");
  flags.add("limit", limit, 0, Selection::kLargestPage, "The most rows in each list.");
  return Operation::run("status", flags, options, arguments, [&](Operation& operation) {
    const std::string path = http::with_query(
        std::string(kStatusPath), {{"filter", filter}, {"limit", std::to_string(limit)}});
    return show_answer(operation, query, path, status_text);
  });
}

int why_command(const Arguments& arguments) {
  QueryOptions query;
  Options options;
  FlagSet flags("minion-scheduler why", "NAMESPACE/POD",
                "Says what a pod waits for, or where it runs. A bare name is in the namespace "
                "default.");
  add_query_flags(flags, query);
  std::vector<std::string> names;
  const auto read_operands = [&](const Arguments& operands) -> Result<> {
    if (operands.size() == 1) names = split(operands.front(), '/');
    if (names.size() == 1) names.insert(names.begin(), "default");
    if (names.size() != 2) return fail("name one pod, as NAMESPACE/POD");
    return {};
  };
  const auto work = [&](Operation& operation) {
    const std::string path =
        fmt::format("{}{}/{}", kWhyPath, http::escape(names[0]), http::escape(names[1]));
    return show_answer(operation, query, path, why_text);
  };
  return Operation::run("why", flags, options, arguments, work, read_operands);
}

}  // namespace minion::scheduler
