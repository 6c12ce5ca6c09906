// Whether the API server knows this node, and lets it do its work.
#include <sys/stat.h>

#include <span>

#include "common/base/strings.h"
#include "common/base/wait.h"
#include "common/kube/access.h"
#include "minion/doctor/checks.h"

namespace minion::doctor {
namespace {

struct Permission {
  const char* verb;
  const char* group;
  const char* resource;
  const char* in_namespace = "";
  bool own_only = false;  // A node may touch only the object of its own name.
};

constexpr Permission kExecutorNeeds[] = {
    {"get", "", "nodes", "", true},
    {"update", "coordination.k8s.io", "leases", "kube-node-lease", true},
    {"create", "", "pods"},
    {"create", "", "events"}};
constexpr Permission kProxyNeeds[] = {{"watch", "", "services"},
                                      {"watch", "discovery.k8s.io", "endpointslices"}};

constexpr std::string_view kNodePrefix = "system:node:";

void check_file(const kube::Config& config, Findings& findings) {
  const WallTime now = WallClock::now();
  for (const http::Credential& credential : config.credentials()) {
    if (!credential.is_near_its_end(now)) continue;
    findings.push_back(found(credential.expiry <= now ? Verdict::kError : Verdict::kWarning,
                             "{}; renew it", credential.describe(now)));
  }
  struct stat status {};
  if (stat(config.path.c_str(), &status) == 0 && (status.st_mode & (S_IROTH | S_IWOTH)) != 0) {
    findings.push_back(
        found(Verdict::kWarning, "{} is open to every user; chmod it to 600", config.path));
  }
  if (config.tls.insecure) {
    findings.push_back(found(Verdict::kWarning,
                             "{} trusts any server; replace insecure-skip-tls-verify with a "
                             "certificate-authority",
                             config.path));
  }
}

Result<Json> review(kube::Client& api, const char* group, const char* kind, Json spec) {
  return wait_for(api.loop(), kube::review(api, group, kind, std::move(spec)));
}

Result<std::vector<std::string>> denied(kube::Client& api, std::span<const Permission> needs,
                                        const std::string& node) {
  std::vector<std::string> refused;
  for (const Permission& need : needs) {
    const Json attributes = Json::object({{"verb", need.verb},
                                          {"group", need.group},
                                          {"resource", need.resource},
                                          {"namespace", need.in_namespace},
                                          {"name", need.own_only ? node : ""}});
    const auto answer = review(api, "authorization.k8s.io", "SelfSubjectAccessReview",
                               Json::object({{"resourceAttributes", attributes}}));
    if (!answer) return fail(answer.error());
    if (!(*answer)["allowed"].boolean()) {
      refused.push_back(fmt::format("{} {}", need.verb, need.resource));
    }
  }
  return refused;
}

// `node` is empty if the flags do not name it.
Finding check_access(const kube::Config& config, std::span<const Permission> needs,
                     std::string node) {
  Loop loop;
  kube::Client api(loop, config);
  const auto unusable = [&](const Error& error) {
    return found(Verdict::kError, "cannot use {} at {}: {}; check the server, and that file",
                 config.path, config.server, error.message);
  };
  const auto identity = review(api, "authentication.k8s.io", "SelfSubjectReview", {});
  if (!identity) return unusable(identity.error());
  const std::string user = (*identity)["userInfo"]["username"].string();
  if (user.starts_with(kNodePrefix)) {
    const std::string named = user.substr(kNodePrefix.size());
    if (!node.empty() && node != named) {
      return found(Verdict::kError,
                   "{} is for the node {}, not {}; give this node its own, or mend "
                   "--hostname-override",
                   config.path, named, node);
    }
    node = named;
  }

  const auto refused = denied(api, needs, node);
  if (!refused) return unusable(refused.error());
  if (refused->empty()) return found(Verdict::kOk, "{} accepts {}", config.server, user);
  return found(Verdict::kError,
               "{} may not {}; use the user {}NAME in the group system:nodes, and apply Minion's "
               "rbac.yaml",
               user, join(*refused, ", "), kNodePrefix);
}

void check_kubeconfig(const std::string& path, std::span<const Permission> needs,
                      const std::string& node, Findings& findings) {
  const auto config = kube::load_kubeconfig(path);
  if (!config) return findings.push_back({Verdict::kError, config.error().message});
  findings.push_back(check_access(*config, needs, node));
  check_file(*config, findings);
}

}  // namespace

Findings check_credentials(const RunOptions& options) {
  Findings findings;
  const bool proxy_has_its_own = !options.proxy.kubeconfig.empty();
  if (const NodeOptions& node = options.node(); !node.kubeconfig.empty()) {
    std::vector needs(std::begin(kExecutorNeeds), std::end(kExecutorNeeds));
    if (options.run_proxy && !proxy_has_its_own) {
      needs.insert(needs.end(), std::begin(kProxyNeeds), std::end(kProxyNeeds));
    }
    check_kubeconfig(node.kubeconfig, needs, to_lower(node.hostname_override), findings);
  }
  if (options.run_proxy && proxy_has_its_own) {
    check_kubeconfig(options.proxy.kubeconfig, kProxyNeeds, "", findings);
  }
  if (findings.empty()) findings.push_back({Verdict::kSkipped, "there is no --kubeconfig"});
  return findings;
}

}  // namespace minion::doctor
