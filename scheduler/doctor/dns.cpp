// Whether the address that pods get as their name server leads to one.
#include <algorithm>
#include <span>

#include "common/base/strings.h"
#include "scheduler/doctor/checks.h"

namespace minion::scheduler::doctor {
namespace {

// What to give as --cluster-dns.
std::string name_the_dns_service(Survey& survey) {
  const auto usual = survey.list("/api/v1/namespaces/kube-system/services",
                                 "fieldSelector=metadata.name%3Dkube-dns&");
  if (usual && !usual->empty())
    return "give the scheduler --cluster-dns=" + usual->front()["spec"]["clusterIP"].string();
  return "apply /usr/share/doc/minion/docs/examples/coredns.yaml, as its first lines say";
}

Result<int> count_ready_endpoints(Survey& survey, const kube::Meta& service) {
  const auto slices = survey.list(
      kube::object_path("apis/discovery.k8s.io/v1", "endpointslices", service.ns),
      "labelSelector=" + http::escape("kubernetes.io/service-name=" + service.name) + "&");
  if (!slices) return fail(slices.error());
  int ready = 0;
  for (const Json& slice : *slices) {
    for (const JsonView endpoint : slice["endpoints"].items())
      ready += endpoint["conditions"]["ready"].boolean(true) ? 1 : 0;
  }
  return ready;
}

Finding check_name_server(Survey& survey, const std::string& address) {
  const auto services = survey.list(
      "/api/v1/services", "fieldSelector=" + http::escape("spec.clusterIP=" + address) + "&");
  if (!services) return skipped(services.error()).front();
  if (services->empty()) {
    const auto ranges = survey.service_ranges();
    const auto holds_it = [ip = Ipv4::parse(address)](const Subnet& range) {
      return ip && range.contains(*ip);
    };
    if (ranges && std::ranges::none_of(*ranges, holds_it)) {
      return warning(
          fmt::format("{} is outside the Services' range, so it cannot be checked", address),
          "unless a name server of yours is there, " + name_the_dns_service(survey));
    }
    return problem(
        fmt::format("no Service has the address {}, so pods can look up no name", address),
        name_the_dns_service(survey));
  }
  const kube::Meta service = kube::decode_meta(services->front());
  if (std::ranges::none_of(services->front()["spec"]["ports"].items(), [](JsonView port) {
        return port["port"].integer() == 53 && port["protocol"].text() == "UDP";
      })) {
    return problem(
        fmt::format("{} is the Service {}, which lacks the UDP port 53", address, service.key()),
        name_the_dns_service(survey));
  }
  const auto ready = count_ready_endpoints(survey, service);
  if (!ready) return skipped(ready.error()).front();
  if (*ready > 0)
    return found(Verdict::kOk, "{} is the Service {}, which has a ready pod", address,
                 service.key());
  if (!survey.scheduler_runs())
    return found(Verdict::kSkipped, "the pods of the Service {} wait for a scheduler",
                 service.key());
  return problem(
      fmt::format("the Service {} has no ready pod, so pods can look up no name", service.key()),
      fmt::format("find its pods with `kubectl --namespace={0} get pods`, and run "
                  "`minion-scheduler why {0}/POD`",
                  service.ns));
}

// The domains for which the Corefile has the kubernetes plugin.
std::vector<std::string> domains_in(std::string_view corefile) {
  std::vector<std::string> domains;
  for (const std::string& line : split(corefile, '\n')) {
    const std::vector<std::string> words = split(trim(line), ' ');
    if (words.empty() || words.front() != "kubernetes") continue;
    for (std::string word : std::span(words).subspan(1)) {
      if (word.ends_with('.')) word.pop_back();
      if (!word.empty() && word != "{" && !word.ends_with(".arpa")) domains.push_back(word);
    }
  }
  return domains;
}

}  // namespace

Findings check_dns(Survey& survey) {
  if (!survey.user()) return skipped(survey.user().error());
  const Options& options = survey.options();
  const std::string addresses = options.minion_flag("cluster-dns", options.cluster_dns);
  if (addresses.empty()) {
    return {problem("there is no --cluster-dns, so pods cannot look up Services by name",
                    name_the_dns_service(survey))};
  }
  Findings findings;
  for (const std::string& address : split(addresses, ','))
    findings.push_back(check_name_server(survey, address));

  const Json coredns =
      survey.get("/api/v1/namespaces/kube-system/configmaps/coredns").value_or(Json());
  const std::vector<std::string> served = domains_in(coredns["data"]["Corefile"].text());
  std::string domain = options.cluster_domain_of_minions();
  if (domain.ends_with('.')) domain.pop_back();
  if (!served.empty() && std::ranges::count(served, domain) == 0) {
    findings.push_back(
        problem(fmt::format("pods search {}, but CoreDNS serves {}", domain, join(served, ", ")),
                "give the scheduler --cluster-domain=" + served.front()));
  }
  return findings;
}

}  // namespace minion::scheduler::doctor
