// Whether a gateway holds the locks that an agent's minion needs.
#include <algorithm>

#include "scheduler/doctor/checks.h"
#include "scheduler/shell/credential_watch.h"

namespace minion::scheduler::doctor {

Findings check_gateways(Survey& survey) {
  if (!survey.user()) return skipped(survey.user().error());
  if (!survey.agents()) return skipped(survey.agents().error());
  const auto gateways = wait_for(survey.loop(), list_gateways(survey.api()));
  if (!gateways) return skipped(gateways.error());
  Findings findings;
  for (const GatewayLease& gateway : *gateways) {
    if (std::ranges::count(*survey.agents(), gateway.ip, &mesos::Agent::ip) == 0) continue;
    findings.push_back(problem(
        fmt::format("the gateway {} is on an agent, whose minion then gets no pod network",
                    gateway.host),
        fmt::format("there, run `systemctl disable --now minion-gateway`; then run `kubectl "
                    "--namespace=minion-network delete lease {}`",
                    gateway.name)));
  }
  if (gateways->empty()) {
    return {{Verdict::kSkipped,
             "there is none; an API server needs one to reach webhooks, unless a minion runs on "
             "its host"}};
  }
  return or_else_ok(findings,
                    fmt::format("{} with a Lease, and none on an agent", gateways->size()));
}

}  // namespace minion::scheduler::doctor
