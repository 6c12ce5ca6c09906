// Whether what `init` has made on this host is whole, and runs.
#include "scheduler/doctor/checks.h"
#include "scheduler/init/certificates.h"
#include "scheduler/init/static_pods.h"

namespace minion::scheduler::doctor {

Findings check_host(Survey& survey) {
  const auto record = init::read_record();
  if (!record) return {problem(record.error())};
  if (!*record) return {{Verdict::kSkipped, "init has made no control plane here"}};

  Findings findings;
  if (!(*record)->applied || (*record)->changing)
    findings.push_back(
        problem("init has not finished on this host", "run `minion-scheduler init`"));
  if (const auto whole = init::check_shared_keys(); !whole)
    findings.push_back(problem(whole.error().message,
                               "copy it from a backup, or from another host of the control plane"));
  if (const auto whole = init::check_own_certificates(); !whole)
    findings.push_back(problem(whole.error()));

  Arguments units = {init::kControlPlaneUnit, "minion-scheduler", "minion-renew.timer"};
  if (survey.host_needs_gateway()) units.emplace_back("minion-gateway");
  init::Host host(true, 0s);
  for (const std::string& unit : units) {
    if (host.ask({"systemctl", "is-active", unit})) continue;
    findings.push_back(problem(fmt::format("{} is not active", unit),
                               fmt::format("run `systemctl enable --now {}`", unit)));
  }
  return or_else_ok(findings, "its keys are whole, and its units are active");
}

}  // namespace minion::scheduler::doctor
