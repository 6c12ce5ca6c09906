// The checks of `minion-scheduler doctor`. A check that lacks an
// answer is skipped, since an earlier one has reported why.
#pragma once

#include "common/base/findings.h"
#include "scheduler/doctor/survey.h"

namespace minion::scheduler::doctor {

Findings check_master(Survey& survey);
Findings check_agents(Survey& survey);
Findings check_api_server(Survey& survey);
Findings check_rbac(Survey& survey);
Findings check_credentials(Survey& survey);
Findings check_signer(Survey& survey);
Findings check_ranges(Survey& survey);
Findings check_daemon_sets(Survey& survey);
Findings check_gateways(Survey& survey);
Findings check_dns(Survey& survey);
Findings check_fetch(Survey& survey);
Findings check_scheduler(Survey& survey);
Findings check_host(Survey& survey);

void run_all_checks(Survey& survey, DoctorReport& report);

inline Finding problem(std::string message, std::string remedy) {
  return {Verdict::kError, std::move(message), std::move(remedy)};
}
inline Finding warning(std::string message, std::string remedy) {
  return {Verdict::kWarning, std::move(message), std::move(remedy)};
}
// For an error whose message ends in "; REMEDY".
Finding problem(const Error& error);

// For a check that needed an answer from the master or the API server, and got this.
Findings skipped(const Error& cause);

// Adds the agent to the same finding about other agents, if there is one.
void add_for_agent(Findings& findings, const std::string& agent, Finding finding);

// Adds that line if nothing is wrong.
Findings or_else_ok(Findings findings, std::string message);

}  // namespace minion::scheduler::doctor
