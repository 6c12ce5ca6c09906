#include "executor/pods/containers/image_pull.h"

#include <algorithm>
#include <set>

#include "common/base/background.h"
#include "common/base/race.h"
#include "common/base/strings.h"
#include "executor/eviction/pulled_images.h"
#include "executor/pods/containers/start_events.h"
#include "executor/pods/lifecycle/facts.h"

namespace minion::executor {
namespace {

// Each costs a request, at a rate that all of the node's pods share.
constexpr std::size_t kMostPullSecrets = 64;

using Logins = std::vector<RegistryCredential>;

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
      co_return parse_credentials(text->second);
    }
  }
  co_return fail("it has no key .dockerconfigjson");
}

// A home directory may be on a network file system that hangs.
Task<Result<Logins>> read_host_credentials(Loop& loop, const std::string& path) {
  return compute_in_background<Logins>(loop, [path]() -> Result<Logins> {
    if (!path_exists(path)) return {};
    return read_file(path, mebibytes(1)).and_then(parse_credentials);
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
    const Logins matching = credentials_for(image, *found);
    logins.insert(logins.end(), matching.begin(), matching.end());
  }
  const auto of_host = co_await read_host_credentials(node.loop, node.options.registry_config);
  if (of_host) {
    const Logins matching = credentials_for(image, *of_host);
    logins.insert(logins.end(), matching.begin(), matching.end());
  } else {
    node.record_warning(pod, "", "FailedToReadDockerConfig",
                        fmt::format("--docker-config {} is not used: {}",
                                    node.options.registry_config, of_host.error().message));
  }
  co_return logins;
}

Task<Result<>> pull_for_pod(const NodeContext& node, const kube::Pod& pod, std::string image) {
  Logins logins = co_await gather_logins(node, pod, image);
  if (logins.empty()) logins.emplace_back();
  std::vector<std::string> causes;
  for (const RegistryCredential& login : logins) {
    const auto pulled = co_await node.runtime.images().pull(image, login);
    if (pulled) co_return pulled;
    const std::string& cause = pulled.error().message;
    if (std::find(causes.begin(), causes.end(), cause) == causes.end()) causes.push_back(cause);
  }
  co_return fail("{}", printable(join(causes, "; "), 4096));
}

Task<> store_outcome(Task<Result<>> pulling, Result<>& outcome) {
  outcome = co_await pulling;
}

// No eviction would stop an image that is larger than the room on the disk.
Task<Result<>> pull_while_there_is_room(const NodeContext& node, const kube::Pod& pod,
                                        std::string image) {
  Result<> outcome = fail("the pull was stopped, since the node's disk is nearly full");
  auto racing = race(node.loop, store_outcome(pull_for_pod(node, pod, std::move(image)), outcome),
                     node.image_disk_is_filling->wait());
  co_await racing;
  co_return outcome;
}

// If the store could not be listed, the image may have been there.
void note_pull(const NodeContext& node, const Image& image, const std::string& name,
               const Result<std::vector<StoredImage>>& before) {
  const auto is_it = [&](const StoredImage& each) { return each.id == image.id; };
  const bool was_there = !before || std::any_of(before->begin(), before->end(), is_it);
  const auto noted = eviction::PulledImages(node.instance.host_dir)
                         .note_pull(image.id, name, was_there, node.loop.wall_time());
  if (!noted) log::warning("the image {} will never be removed: {}", name, noted.error().message);
}

}  // namespace

Task<StartResult<Image>> provide_image(const NodeContext& node, const kube::Pod& pod,
                                       const kube::Container& spec) {
  auto image = co_await node.runtime.images().find(spec.image);
  if (!image) {
    const bool invalid = image.error().is(RuntimeError::kInvalidImageName);
    const char* reason = invalid ? "InvalidImageName" : "ImageInspectError";
    co_return fail_container(node, pod, spec.name, reason, image.error());
  }
  if (*image && spec.pull_policy != kube::PullPolicy::kAlways) {
    eviction::PulledImages(node.instance.host_dir).note_use((*image)->id, node.loop.wall_time());
    node.record_event(pod, spec.name, "Pulled",
                      fmt::format("Container image \"{}\" already present on machine", spec.image));
    co_return **image;
  }
  if (spec.pull_policy == kube::PullPolicy::kNever) {
    const std::string message =
        fmt::format("Container image \"{}\" is not present with pull policy of Never", spec.image);
    node.record_warning(pod, spec.name, "ErrImageNeverPull", message);
    co_return tl::unexpected(StartError{"ErrImageNeverPull", message});
  }

  node.record_event(pod, spec.name, "Pulling", fmt::format("Pulling image \"{}\"", spec.image));
  const TimePoint begun = node.loop.now();
  const auto before = co_await node.runtime.images().list();
  const auto pulled = co_await pull_while_there_is_room(node, pod, spec.image);
  if (pulled) image = co_await node.runtime.images().find(spec.image);
  if (pulled && image && *image) {
    note_pull(node, **image, spec.image, before);
    const auto took = std::chrono::ceil<std::chrono::milliseconds>(node.loop.now() - begun);
    node.record_event(
        pod, spec.name, "Pulled",
        fmt::format("Successfully pulled image \"{}\" in {}", spec.image, format_duration(took)));
    co_return **image;
  }
  const std::string cause = !pulled  ? pulled.error().message
                            : !image ? image.error().message
                                     : "it was removed after the pull";
  node.record_warning(pod, spec.name, "Failed",
                      fmt::format("Failed to pull image \"{}\": {}", spec.image, cause));
  node.record_warning(pod, spec.name, "Failed", fmt::format("Error: {}", kImagePullFailed));
  co_return tl::unexpected(StartError{std::string(kImagePullFailed), cause, 10s, 5min});
}

}  // namespace minion::executor
