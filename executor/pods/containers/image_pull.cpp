#include "executor/pods/containers/image_pull.h"

#include <algorithm>
#include <set>

#include "common/base/background.h"
#include "common/base/strings.h"
#include "common/docker/credentials.h"

namespace minion::executor {
namespace {

// Each costs a request, at a rate that all of the node's pods share.
constexpr std::size_t kMostPullSecrets = 64;

using Logins = std::vector<docker::Credential>;

Task<Result<Logins>> read_pull_secret(const NodeContext& node, std::string ns, std::string name) {
  if (node.api == nullptr) co_return fail("this node has no --kubeconfig");
  const kube::ConfigRef ref{kube::ConfigRef::Kind::kSecret, std::move(name)};
  const std::vector<kube::ConfigRef> refs(1, ref);
  const auto data = co_await node.api->inputs.fetch(ns, refs);
  if (!data) co_return fail(data.error());
  const auto secret = find_config(*data, ref);
  if (!secret) co_return fail(secret.error());
  for (const char* key : {".dockerconfigjson", ".dockercfg"}) {
    if (const auto text = (*secret)->find(key); text != (*secret)->end()) {
      co_return docker::parse_credentials(text->second);
    }
  }
  co_return fail("it has no key .dockerconfigjson");
}

// A home directory may be on a network file system that hangs.
Task<Result<Logins>> read_host_credentials(Loop& loop, const std::string& path) {
  return compute_in_background<Logins>(loop, [path]() -> Result<Logins> {
    if (!path_exists(path)) return {};
    return read_file(path, mebibytes(1)).and_then(docker::parse_credentials);
  });
}

Task<Logins> gather_logins(const NodeContext& node, const kube::Pod& pod, std::string image) {
  Logins logins;
  std::set<std::string> read;
  for (const std::string& name : pod.spec.pull_secrets) {
    if (name.empty() || !read.insert(name).second) continue;
    if (read.size() > kMostPullSecrets) {
      node.record_warning(
          pod, "", "FailedToRetrieveImagePullSecret",
          fmt::format("Only the first {} image pull secrets are used", kMostPullSecrets));
      break;
    }
    const auto found = co_await read_pull_secret(node, pod.meta.ns, name);
    if (!found) {
      node.record_warning(
          pod, "", "FailedToRetrieveImagePullSecret",
          fmt::format("Unable to retrieve some image pull secrets ({}); attempting to pull "
                      "the image may not succeed: {}",
                      name, found.error().message));
      continue;
    }
    const Logins matching = docker::credentials_for(image, *found);
    logins.insert(logins.end(), matching.begin(), matching.end());
  }
  const auto of_host = co_await read_host_credentials(node.loop, node.options.docker_config);
  if (of_host) {
    const Logins matching = docker::credentials_for(image, *of_host);
    logins.insert(logins.end(), matching.begin(), matching.end());
  } else {
    node.record_warning(pod, "", "FailedToReadDockerConfig",
                        fmt::format("--docker-config {} is not used: {}",
                                    node.options.docker_config, of_host.error().message));
  }
  co_return logins;
}

}  // namespace

Task<Result<>> pull_for_pod(const NodeContext& node, const kube::Pod& pod, std::string image) {
  Logins logins = co_await gather_logins(node, pod, image);
  if (logins.empty()) logins.emplace_back();
  std::vector<std::string> causes;
  for (const docker::Credential& login : logins) {
    const auto pulled = co_await node.runtime.pull_image(image, login);
    if (pulled) co_return pulled;
    const std::string& cause = pulled.error().message;
    if (std::find(causes.begin(), causes.end(), cause) == causes.end()) causes.push_back(cause);
  }
  co_return fail("{}", printable(join(causes, "; "), 4096));
}

}  // namespace minion::executor
