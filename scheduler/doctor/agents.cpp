// Whether a minion can work on each agent.
#include <algorithm>
#include <list>

#include "common/base/strings.h"
#include "scheduler/doctor/agent_flags.h"
#include "scheduler/doctor/checks.h"
#include "scheduler/shell/agent_client.h"

namespace minion::scheduler::doctor {
namespace {

// Asks many agents at a time, since each one that is down takes seconds.
class Inquiry {
 public:
  Inquiry(Loop& loop, const Options& options, const std::vector<mesos::Agent>& agents)
      : loop_(loop),
        client_(loop, options.masters),
        needs_tokens_(options.settings.issues_certificates && !options.issuer.trust_any_executor),
        agents_(agents),
        answers_(agents.size()) {}

  // The answers are in the order of the agents.
  Task<std::vector<AgentAnswers>> ask_all() {
    constexpr int kMostAtOnce = 128;
    std::list<Job> workers;
    for (int count = 0; count < kMostAtOnce; ++count) workers.emplace_back(loop_, ask_in_turn());
    while (finished_ < agents_.size()) co_await progress_.wait();
    co_return std::move(answers_);
  }

 private:
  Task<> ask_in_turn() {
    while (next_ < agents_.size()) {
      const std::size_t index = next_++;
      const mesos::Agent& agent = agents_[index];
      if (agent.connected) answers_[index].flags = co_await client_.get_flags(agent);
      if (agent.connected && needs_tokens_)
        answers_[index].authenticates_executors = co_await client_.authenticates_executors(agent);
      ++finished_;
      progress_.notify();
    }
  }

  Loop& loop_;
  AgentClient client_;
  bool needs_tokens_;
  const std::vector<mesos::Agent>& agents_;
  std::vector<AgentAnswers> answers_;
  std::size_t next_ = 0;
  std::size_t finished_ = 0;
  Wakeup progress_;
};

void check_names(const std::vector<mesos::Agent>& agents, Findings& findings) {
  std::map<std::string, int> uses;
  for (const mesos::Agent& agent : agents)
    uses[node_name_for(agent.hostname)] += agent.connected ? 1 : 0;
  for (const mesos::Agent& agent : agents) {
    if (!agent.connected || uses[node_name_for(agent.hostname)] == 1) continue;
    add_for_agent(findings, fmt::format("{} at {}", agent.hostname, agent.ip),
                  problem("agents share a Node's name, so only one of them gets pods",
                          "give each a --hostname of its own"));
  }
}

void check_resources(const std::vector<mesos::Agent>& agents, const mesos::Roles& roles,
                     Findings& findings) {
  const auto has_some = [&](const mesos::Agent& agent) {
    const mesos::Amounts ours = agent.resources.available_to(roles);
    return !agent.connected || (ours.cpu > Millicpu(0) && ours.memory > Bytes(0));
  };
  if (std::ranges::any_of(agents, has_some)) return;
  findings.push_back(
      problem(fmt::format("no agent has CPU and memory in the roles {}", join(roles, ",")),
              "add the role for which they are reserved to --mesos-framework-roles and "
              "--mesos-default-pod-roles"));
}

}  // namespace

Findings check_agents(Survey& survey) {
  if (!survey.agents()) return skipped(survey.agents().error());
  const std::vector<mesos::Agent>& agents = *survey.agents();
  if (agents.empty()) {
    return {problem("the master has no agent that the scheduler may use",
                    "start an agent, or change --agent-selector")};
  }
  Inquiry inquiry(survey.loop(), survey.options(), agents);
  const std::vector<AgentAnswers> answers = run_until_done(survey.loop(), inquiry.ask_all());

  Findings findings;
  Finding fit{Verdict::kOk, "the version and the flags suit a minion"};
  for (std::size_t index = 0; index < agents.size(); ++index) {
    const mesos::Agent& agent = agents[index];
    Findings own = examine_agent(agent, answers[index], survey.options());
    if (!has_error(own) && answers[index].flags && *answers[index].flags)
      fit.agents.push_back(agent.hostname);
    for (Finding& finding : own) add_for_agent(findings, agent.hostname, std::move(finding));
  }
  if (!fit.agents.empty()) findings.insert(findings.begin(), fit);
  check_names(agents, findings);
  check_resources(agents, survey.options().settings.framework_roles, findings);
  return findings;
}

}  // namespace minion::scheduler::doctor
