// What only a scheduler can show: whether agents fetch the minion from it, and what it complains
// of.
#include "scheduler/doctor/checks.h"
#include "scheduler/shell/payload.h"

namespace minion::scheduler::doctor {
namespace {

constexpr const char* kAdvertiseAnother =
    "give the scheduler an --address or --advertised-address that the agents can reach";

// The reason for which Mesos's fetcher has ended a launch is in the agent's.
bool is_failed_fetch(JsonView agent) {
  return agent["reason"].text().find("Failed to fetch") != std::string_view::npos;
}

std::vector<JsonView> unfit_agents(Survey& survey) {
  if (!survey.scheduler_runs() || !survey.status()) return {};
  std::vector<JsonView> agents = (*survey.status())["agents"]["items"].items();
  std::erase_if(agents, [](JsonView agent) { return agent["state"].text() != "unfit"; });
  return agents;
}

// Mesos's fetcher verifies a certificate with its host's authorities, as this does.
void try_port(Survey& survey, const std::string& url, Findings& findings) {
  const auto get = [&](bool insecure) {
    http::Client client(survey.loop(), {.tls = {.insecure = insecure}, .connect_timeout = 5s});
    return wait_for(survey.loop(), client.send({.url = url + "/livez"}));
  };
  const auto answer = get(false);
  if (answer && answer->ok()) return;
  if (!answer && url.starts_with("https://") && get(true)) {
    return findings.push_back(
        warning(fmt::format("this host does not trust {}: {}", url, answer.error().message),
                "see that the certificate names that host, and that each agent's host trusts its "
                "authority"));
  }
  findings.push_back(problem(
      fmt::format("the scheduler does not answer at {}: {}", url,
                  answer ? fmt::format("status {}", answer->status) : answer.error().message),
      fmt::format("open that port, or {}", kAdvertiseAnother)));
}

}  // namespace

Findings check_fetch(Survey& survey) {
  const bool runs = survey.scheduler_runs();
  const auto address = runs ? Result<std::string>(survey.last_leader()->address)
                            : survey.own_addresses().map(&Addresses::advertised);
  if (!address) return skipped(address.error());
  const std::string url = survey.options().url_at(*address);

  Findings findings;
  const std::string why = survey.why_agents_cannot_reach(Addresses{.advertised = *address}.host());
  if (!why.empty()) {
    findings.push_back(problem(
        fmt::format("agents would fetch the minion from {}, but {}", url, why), kAdvertiseAnother));
  } else if (runs) {
    try_port(survey, url, findings);
  }
  if (!runs) {
    if (const auto payload = load_payload(survey.options(), *address); !payload)
      findings.push_back(problem(payload.error()));
  }
  for (const JsonView agent : unfit_agents(survey)) {
    if (!is_failed_fetch(agent)) continue;
    add_for_agent(
        findings, agent["hostname"].string(),
        problem(fmt::format("it could not fetch the minion from {}", url),
                fmt::format("let the agent reach that port, or {}; the file stderr in the "
                            "minion's sandbox has the cause",
                            kAdvertiseAnother)));
  }
  return or_else_ok(
      findings, runs ? fmt::format("{} answers, and no agent has failed to fetch from it", url)
                     : fmt::format("a scheduler on this host would serve the minion at {}", url));
}

Findings check_scheduler(Survey& survey) {
  if (!survey.last_leader()) return skipped(survey.last_leader().error());
  const std::string& address = survey.last_leader()->address;
  if (!survey.scheduler_runs()) {
    return {problem(
        fmt::format("no scheduler has led since {}", survey.last_leader()->renewed),
        fmt::format(
            "start one; `journalctl --unit=minion-scheduler` at {} says why the last one stopped",
            Addresses{.advertised = address}.host()))};
  }
  if (!survey.status()) return skipped(survey.status().error());
  Findings findings;
  for (const std::string& text : (*survey.status())["problems"].strings())
    findings.push_back(problem(Error{text}));
  for (const JsonView agent : unfit_agents(survey)) {
    if (is_failed_fetch(agent)) continue;
    add_for_agent(findings, agent["hostname"].string(), problem(Error{agent["reason"].string()}));
  }
  return or_else_ok(findings, fmt::format("{} leads, and has no problem", address));
}

}  // namespace minion::scheduler::doctor
