#include "scheduler/doctor/agent_flags.h"

#include <algorithm>

#include "common/base/strings.h"
#include "scheduler/doctor/checks.h"
#include "scheduler/model/version.h"

namespace minion::scheduler::doctor {
namespace {

bool has_item(const std::vector<std::string>& list, std::string_view item) {
  return std::ranges::count(list, item) > 0;
}

void check_containment(StringMap& flags, Findings& findings) {
  std::vector<std::string> faults;
  std::vector<std::string> needed;
  if (!has_item(split(flags["containerizers"], ','), "mesos")) {
    faults.emplace_back("lacks the Mesos containerizer");
    needed.push_back(fmt::format("--containerizers={},mesos", flags["containerizers"]));
  }
  if (flags["launcher"] != "linux") {
    faults.emplace_back("lacks the Linux launcher");
    needed.emplace_back("--launcher=linux");
  }
  const std::vector<std::string> present = split(flags["isolation"], ',');
  std::vector<std::string> wanted = present;
  // A minion shares the host's pids and network with the containers that Docker starts.
  for (const char* harmful : {"namespaces/pid", "network/port_mapping"}) {
    if (std::erase(wanted, harmful) > 0)
      faults.push_back(fmt::format("has the isolator {}", harmful));
  }
  for (const std::string resource : {"cpu", "mem"}) {
    if (has_item(present, "cgroups/" + resource) || has_item(present, "cgroups/all")) continue;
    faults.push_back("lacks the isolator cgroups/" + resource);
    std::erase(wanted, "posix/" + resource);
    wanted.push_back("cgroups/" + resource);
  }
  if (wanted != present) needed.push_back("--isolation=" + join(wanted, ","));
  if (faults.empty()) return;
  findings.push_back(problem("pods cannot be contained, since the agent " + join(faults, ", "),
                             "drain the agent, and start it with " + join(needed, " ")));
}

// An agent does not show its host's cgroup layout. One that runs a task has survived its first.
void check_for_cgroup_v2(const mesos::Agent& agent, StringMap& flags, Findings& findings) {
  // Clusterd calls itself 1.11.0, and is known by a flag of its own.
  const bool knows_v2 =
      Release::parse(agent.version) > Release{1, 11} || flags.contains("cleanup_log_files");
  const std::vector<std::string> present = split(flags["agent_subsystems"], ',');
  std::vector<std::string> wanted = present;
  for (const char* controller : {"cpu", "memory"}) {
    if (!has_item(present, controller)) wanted.emplace_back(controller);
  }
  if (!knows_v2 || wanted == present || agent.allocated.total().cpu > Millicpu(0)) return;
  findings.push_back(
      warning("if its host has cgroup v2, the agent aborts at its first task",
              "on such a host, start it with --agent_subsystems=" + join(wanted, ",")));
}

// An operator may also hand executors their kubeconfig in the agent's own settings.
void check_for_a_login(StringMap& flags, const Options& options, Findings& findings) {
  const Json variables = Json::parse(flags["executor_environment_variables"]).value_or(Json());
  if (options.settings.issues_certificates || variables["MINION_KUBECONFIG"] ||
      variables["MINION_CONFIG"] || !options.minion_flag("config").empty() ||
      !options.minion_flag("kubeconfig", options.minion_kubeconfig).empty()) {
    return;
  }
  findings.push_back(
      problem("its minion would have no login for the API server",
              "give the scheduler --issue-node-certificates or --minion-kubeconfig"));
}

Finding lets_anyone_be_an_executor(const Result<StringMap>& flags) {
  constexpr const char* kOtherwise =
      "give the scheduler --minion-kubeconfig, or --insecure-trust-unauthenticated-executors if a "
      "firewall guards the agents' ports";
  if (flags && !flags->contains("authenticate_http_executors")) {
    return problem(
        "it gets no node certificate, since a Mesos without SSL cannot authenticate executors",
        fmt::format("install a Mesos that was built with SSL; or {}", kOtherwise));
  }
  return problem(
      "it gets no node certificate, since it lets any caller speak as an executor",
      fmt::format("start it with --authenticate_http_executors --jwt_secret_key=FILE{}; or {}",
                  flags && flags->contains("http_credentials") ? "" : " --http_credentials=FILE",
                  kOtherwise));
}

// The message of a failed connection has the agent's address, and so would differ for each.
Finding does_not_answer(const mesos::Agent& agent, const Error& error, bool is_needed) {
  const std::string cause = error.as<std::errc>() ? error.code.message() : error.message;
  return {is_needed ? Verdict::kError : Verdict::kWarning,
          fmt::format("{}, since its port {} cannot be used from here ({})",
                      is_needed ? "it gets no node certificate" : "its flags cannot be checked",
                      agent.port, cause),
          "let the schedulers' hosts reach that port, and check --mesos-tls"};
}

}  // namespace

Findings examine_agent(const mesos::Agent& agent, const AgentAnswers& answers,
                       const Options& options) {
  if (!answers.flags) {
    return {warning("it is not connected to the master", "start the agent, or mark it as gone")};
  }
  Findings findings;
  if (Release::parse(agent.version) < kOldestMesos) {
    findings.push_back(
        warning(fmt::format("Mesos {} has no task limits, so its pods share one memory limit",
                            agent.version),
                "upgrade it to Mesos 1.10 or later, or to Clusterd"));
  }
  const auto& authenticates = answers.authenticates_executors;
  if (authenticates && *authenticates && !**authenticates)
    findings.push_back(lets_anyone_be_an_executor(*answers.flags));

  if (*answers.flags) {
    StringMap flags = **answers.flags;
    check_containment(flags, findings);
    check_for_cgroup_v2(agent, flags, findings);
    check_for_a_login(flags, options, findings);
    if (authenticates && !*authenticates)
      findings.push_back(problem(authenticates->error().message, "see the agent's log"));
  } else if (answers.flags->error().is(mesos::Refusal::kNotAllowed)) {
    findings.push_back(
        warning("its flags cannot be checked, since it asks for a login",
                "see that it has --launcher=linux --isolation=cgroups/cpu,cgroups/mem "
                "and, on cgroup v2, --agent_subsystems=cpu,memory"));
  } else {
    findings.push_back(
        does_not_answer(agent, answers.flags->error(), authenticates && !*authenticates));
  }
  return findings;
}

}  // namespace minion::scheduler::doctor
