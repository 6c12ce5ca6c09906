// Whether a controller manager signs the nodes' certificates. To ask for one would be a change, so
// this looks at the requests that exist, and at the controller manager's own list of controllers.
#include <algorithm>

#include "scheduler/doctor/checks.h"

namespace minion::scheduler::doctor {
namespace {

constexpr const char* kStartTheSigner =
    "start kube-controller-manager with --cluster-signing-cert-file and "
    "--cluster-signing-key-file; "
    "or give the scheduler --minion-kubeconfig in place of --issue-node-certificates";

// The newest request of a node that was approved long enough ago to have been signed. Kubernetes
// deletes requests after an hour.
Json newest_approved(const std::vector<Json>& requests) {
  constexpr Duration kTimeToSign = 30s;
  Json newest;
  WallTime newest_at;
  for (const Json& request : requests) {
    const std::string_view signer = request["spec"]["signerName"].text();
    const std::vector<JsonView> conditions = request["status"]["conditions"].items();
    const WallTime created = kube::decode_meta(request).created;
    if ((signer == "kubernetes.io/kube-apiserver-client-kubelet" ||
         signer == "kubernetes.io/kubelet-serving") &&
        conditions.size() == 1 && conditions[0]["type"].text() == "Approved" &&
        (request["status"]["certificate"] || created < WallClock::now() - kTimeToSign) &&
        created >= newest_at) {
      newest = request;
      newest_at = created;
    }
  }
  return newest;
}

// A controller manager runs beside an API server. kubeadm's listens only on the loopback address.
std::vector<std::string> controller_manager_hosts(Survey& survey) {
  const auto slices = survey.list("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices",
                                  "fieldSelector=metadata.name%3Dkubernetes&");
  std::vector<std::string> hosts;
  for (const Json& slice : slices.value_or(std::vector<Json>())) {
    for (const JsonView endpoint : slice["endpoints"].items()) {
      for (const std::string& ip : endpoint["addresses"].strings())
        hosts.push_back(is_own_address(ip) ? "127.0.0.1" : ip);
    }
  }
  return hosts;
}

// Gives nothing unless the one that leads answers. Its health needs no login, and is sent no
// secret.
std::optional<bool> leader_runs_the_signer(Survey& survey) {
  http::Client client(survey.loop(), {.tls = {.insecure = true}, .connect_timeout = 2s});
  for (const std::string& host : controller_manager_hosts(survey)) {
    const auto health = wait_for(
        survey.loop(), client.send({.url = fmt::format("https://{}:10257/healthz?verbose", host)}));
    if (health && health->body.find("-controller ok") != std::string::npos)
      return health->body.find("certificatesigningrequest-signing-controller") != std::string::npos;
  }
  return std::nullopt;
}

}  // namespace

Findings check_signer(Survey& survey) {
  if (!survey.options().settings.issues_certificates)
    return {{Verdict::kSkipped, "the scheduler does not issue node certificates"}};
  const auto requests = survey.list("/apis/certificates.k8s.io/v1/certificatesigningrequests");
  if (!requests) return skipped(requests.error());
  const Json request = newest_approved(*requests);
  const std::string name = request["metadata"]["name"].string();
  if (request && !request["status"]["certificate"]) {
    return {problem(fmt::format("nothing has signed the CertificateSigningRequest {}", name),
                    kStartTheSigner)};
  }
  if (const std::optional<bool> signs = leader_runs_the_signer(survey)) {
    if (!*signs) return {problem("kube-controller-manager signs no certificates", kStartTheSigner)};
    return {{Verdict::kOk, "kube-controller-manager signs certificates"}};
  }
  if (request)
    return {found(Verdict::kOk, "the CertificateSigningRequest {} has been signed", name)};
  return {
      warning("no node has asked for a certificate lately, and no leading controller manager "
              "answers on port 10257",
              "run this on the host of the controller manager that leads, or after the first pod")};
}

}  // namespace minion::scheduler::doctor
