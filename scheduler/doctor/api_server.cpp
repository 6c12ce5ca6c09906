// Whether the API server knows us, and is one that nodes can use.
#include "scheduler/doctor/checks.h"
#include "scheduler/model/version.h"
#include "scheduler/shell/stock_scheduler.h"

namespace minion::scheduler::doctor {
namespace {

void check_address_for_nodes(Survey& survey, Findings& findings) {
  const Options& options = survey.options();
  const kube::Config& config = survey.api().config();
  if (const auto usable = check_api_for_nodes(options, config); !usable)
    findings.push_back(problem(usable.error().message, "give the scheduler such a kubeconfig"));
  const std::string& url =
      options.issuer.api_server.empty() ? config.server : options.issuer.api_server;
  const auto parsed = http::parse_url(url);
  if (!parsed) return;
  if (const std::string why = survey.why_agents_cannot_reach(parsed->host); !why.empty()) {
    findings.push_back(problem(fmt::format("nodes would be sent to {}, but {}", url, why),
                               "give --minion-api-server a URL that the agents can reach"));
  }
}

// One that runs without an election has no Lease, and cannot be seen.
void check_controller_manager(Survey& survey, Findings& findings) {
  constexpr Duration kLongestSilence = 1min;
  const Json lease =
      survey
          .get("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager")
          .value_or(Json());
  const auto renewed = parse_time(lease["spec"]["renewTime"].text());
  if (!renewed || *renewed > WallClock::now() - kLongestSilence) return;
  findings.push_back(
      problem(fmt::format("no kube-controller-manager has led since {}", format_time(*renewed)),
              "start one; on a host that init has set up, see `minion status`"));
}

}  // namespace

Findings check_api_server(Survey& survey) {
  if (!survey.user()) return {problem(survey.user().error())};
  Findings findings;
  const std::string version =
      survey.get("/version").value_or(Json())["gitVersion"].string("of an unknown version");
  if (Release::parse(version) < kOldestKubernetes) {
    findings.push_back(warning(fmt::format("Minion is not tested with Kubernetes {}", version),
                               "upgrade the control plane to 1.34 or later"));
  }
  const Settings& settings = survey.options().settings;
  if (settings.issues_certificates) check_address_for_nodes(survey, findings);
  check_controller_manager(survey, findings);
  const auto alone =
      wait_for(survey.loop(), check_for_stock_scheduler(survey.api(), settings.scheduler_name));
  if (!alone) findings.push_back(problem(alone.error()));
  return or_else_ok(findings, fmt::format("{} runs Kubernetes {}, and accepts {}",
                                          survey.api().config().server, version, *survey.user()));
}

}  // namespace minion::scheduler::doctor
