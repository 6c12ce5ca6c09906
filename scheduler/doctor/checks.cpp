#include "scheduler/doctor/checks.h"

#include <algorithm>

namespace minion::scheduler::doctor {

void run_all_checks(Survey& survey, DoctorReport& report) {
  report.add("master", check_master(survey));
  report.add("agents", check_agents(survey));
  report.add("api-server", check_api_server(survey));
  report.add("rbac", check_rbac(survey));
  report.add("credentials", check_credentials(survey));
  report.add("signer", check_signer(survey));
  report.add("ranges", check_ranges(survey));
  report.add("daemonsets", check_daemon_sets(survey));
  report.add("gateways", check_gateways(survey));
  report.add("dns", check_dns(survey));
  report.add("fetch", check_fetch(survey));
  report.add("scheduler", check_scheduler(survey));
  report.add("host", check_host(survey));
  if (survey.outage()) {
    report.add("api-server", {problem("a call has failed, so some checks are incomplete: " +
                                          survey.outage()->message,
                                      "see the API server's log, and run this again")});
  }
}

Finding problem(const Error& error) {
  const std::size_t end = error.message.rfind("; ");
  if (end == std::string::npos) return problem(error.message, "");
  return problem(error.message.substr(0, end), error.message.substr(end + 2));
}

Findings skipped(const Error& cause) {
  return {{Verdict::kSkipped, problem(cause).message}};
}

void add_for_agent(Findings& findings, const std::string& agent, Finding finding) {
  auto same = std::ranges::find_if(findings, [&](const Finding& other) {
    return other.message == finding.message && other.remedy == finding.remedy;
  });
  if (same == findings.end()) same = findings.insert(same, std::move(finding));
  same->agents.push_back(agent);
}

Findings or_else_ok(Findings findings, std::string message) {
  if (findings.empty()) findings.push_back({Verdict::kOk, std::move(message)});
  return findings;
}

}  // namespace minion::scheduler::doctor
