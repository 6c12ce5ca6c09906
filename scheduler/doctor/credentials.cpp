// Whether a certificate or a token is near its end.
#include <algorithm>

#include "scheduler/doctor/checks.h"
#include "scheduler/init/certificates.h"
#include "scheduler/shell/credential_watch.h"

namespace minion::scheduler::doctor {

Findings check_credentials(Survey& survey) {
  const Options& options = survey.options();
  // This reads the kubeconfig itself, since an expired one is why the API server would refuse it.
  http::Credentials all = kube::load_kubeconfig(options.kubeconfig)
                              .map(&kube::Config::credentials)
                              .value_or(http::Credentials());
  std::ranges::copy(options.masters.tls_credentials(), std::back_inserter(all));
  http::add_certificate(all, "serving-certificate", options.tls.certificate,
                        http::read_pem_file(options.tls.certificate).value_or(""));
  const http::Credentials renewable = init::read_certificates();
  for (const http::Credential& credential : renewable) {
    if (std::ranges::count(all, credential) == 0) all.push_back(credential);
  }

  const WallTime now = WallClock::now();
  Findings findings;
  for (const http::Credential& credential : all) {
    if (!credential.is_near_its_end(now)) continue;
    findings.push_back(problem(credential.describe(now),
                               std::ranges::count(renewable, credential) > 0
                                   ? "run `minion-scheduler renew`, and see in `systemctl status "
                                     "minion-renew.timer minion-renew` why that has not happened"
                                   : "renew it"));
  }
  if (survey.user()) {
    const auto gateways = wait_for(survey.loop(), list_gateways(survey.api()));
    for (const GatewayLease& gateway : gateways.value_or(std::vector<GatewayLease>())) {
      for (const std::string& text : gateway.expiry_problems(now))
        findings.push_back(problem(Error{text}));
    }
  }
  if (all.empty() && findings.empty())
    return {{Verdict::kSkipped, "none of them says when it expires"}};
  if (!findings.empty()) return findings;
  return {{Verdict::kOk, "none is near its end; first " +
                             std::ranges::min(all, {}, &http::Credential::expiry).describe(now)}};
}

}  // namespace minion::scheduler::doctor
