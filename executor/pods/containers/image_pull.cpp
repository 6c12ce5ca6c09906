#include "executor/pods/containers/image_pull.h"

#include <algorithm>

#include "common/base/race.h"
#include "common/base/strings.h"
#include "executor/eviction/pulled_images.h"
#include "executor/images/pod_logins.h"
#include "executor/images/pull_records.h"
#include "executor/pods/containers/start_events.h"
#include "executor/pods/lifecycle/facts.h"
#include "executor/runtime/image_names.h"

namespace minion::executor {
namespace {

// One container's image. The references must outlive this, and this its tasks.
class ImageRequest {
 public:
  ImageRequest(const NodeContext& node, const kube::Pod& pod, std::string name)
      : node_(node),
        pod_(pod),
        name_(std::move(name)),
        logins_(node, pod, name_),
        records_(node.loop, node.runtime.images(), node.instance.host_dir) {}

  // Whether the pod may run an image that is already here, without asking the registry.
  Task<bool> may_run(Image image) {
    if (has_run(image)) co_return true;
    const auto access = co_await records_.access_to(image.id);
    if (!access) {
      log::warning("cannot tell whose the image {} is: {}", name_, access.error().message);
      co_return false;
    }
    if (!*access || (*access)->allows(repository_, {})) co_return true;
    images::Proofs proofs = co_await logins_.proofs_in_secrets();
    if ((*access)->allows(repository_, proofs)) co_return true;
    proofs = co_await logins_.proofs_of_service_account();
    if ((*access)->allows(repository_, proofs)) co_return true;
    log::info("pod {} has none of the logins that pulled {}", pod_.meta.key(), name_);
    co_return false;
  }

  // No eviction would stop an image that is larger than the room on the disk.
  Task<Result<Image>> pull_while_there_is_room() {
    Result<Image> outcome = fail("the pull was stopped, since the node's disk is nearly full");
    auto racing = race(node_.loop, pull(outcome), node_.image_disk_is_filling->wait());
    co_await racing;
    co_return outcome;
  }

 private:
  // So a container can restart although its pod's login has since been lost or cannot be read.
  bool has_run(const Image& image) const {
    const std::string& id = image.digest.empty() ? image.id : image.digest;
    return std::ranges::count(node_.runtime.observed().of(pod_.meta.uid), id,
                              &Container::image_id) != 0;
  }

  Task<> pull(Result<Image>& outcome) {
    Result<Image> pulled = co_await try_each_login();
    if (intent_ && !keeps_intent_) {
      const auto ended = co_await records_.end_pull(intent_);
      if (!ended) log::warning("recording the pull of {}: {}", name_, ended.error().message);
    }
    outcome = std::move(pulled);
  }

  Task<Result<Image>> try_each_login() {
    std::vector<std::string> causes;
    for (;;) {
      const std::optional<images::Login> login = co_await logins_.next();
      if (!login) co_return fail("{}", printable(join(causes, "; "), 4096));
      const auto prepared = co_await prepare_for(*login);
      if (!prepared) co_return fail(prepared.error());
      const auto pulled = co_await node_.runtime.images().pull(name_, login->credential);
      if (pulled) co_return co_await note_pull(login->proofs);
      if (!pulled.error().is(PullError::kRefused)) keeps_intent_ = true;
      const std::string& cause = pulled.error().message;
      if (std::ranges::count(causes, cause) == 0) causes.push_back(cause);
    }
  }

  Task<Result<>> prepare_for(const images::Login& login) {
    if (intent_) co_return Result<>();
    auto stored = co_await node_.runtime.images().list();
    if (!stored) co_return fail(stored.error(), "listing the node's images");
    before_ = std::move(*stored);
    if (login.proofs.empty()) co_return Result<>();
    const auto begun = co_await records_.begin_pull(repository_, before_);
    if (!begun) co_return fail(begun.error(), "recording a private image's pull in --host-dir");
    intent_ = *begun;
    co_return Result<>();
  }

  Task<Result<Image>> note_pull(images::Proofs proofs) {
    const auto found = co_await node_.runtime.images().find(name_);
    if (!found) co_return fail(found.error());
    if (!*found) co_return fail("it was removed after the pull");
    const Image& image = **found;
    const bool was_there = std::ranges::count(before_, image.id, &StoredImage::id) != 0;
    auto noted = eviction::PulledImages(node_.instance.host_dir)
                     .note_pull(image.id, name_, was_there, node_.loop.wall_time());
    if (!noted)
      log::warning("the image {} will never be removed: {}", name_, noted.error().message);
    noted = co_await records_.note_pull(image.id, repository_, std::move(proofs), before_);
    if (!noted) log::warning("recording the pull of {}: {}", name_, noted.error().message);
    co_return image;
  }

  const NodeContext& node_;
  const kube::Pod& pod_;
  std::string name_;
  std::string repository_ = full_repository(name_);
  images::PodLogins logins_;
  images::PullRecords records_;
  std::vector<StoredImage> before_;
  images::PullRecords::Intent intent_;
  bool keeps_intent_ = false;  // The runtime may still be pulling.
};

}  // namespace

Task<StartResult<Image>> provide_image(const NodeContext& node, const kube::Pod& pod,
                                       const kube::Container& spec) {
  const auto image = co_await node.runtime.images().find(spec.image);
  if (!image) {
    const bool invalid = image.error().is(RuntimeError::kInvalidImageName);
    StartError error{invalid ? "InvalidImageName" : "ImageInspectError",
                     fmt::format("Failed to {} \"{}\": {}",
                                 invalid ? "apply default image tag" : "inspect image", spec.image,
                                 image.error().message)};
    co_return fail_image(node, pod, spec.name, "InspectFailed", std::move(error));
  }
  ImageRequest request(node, pod, spec.image);
  bool is_usable = *image && spec.pull_policy != kube::PullPolicy::kAlways;
  if (is_usable) is_usable = co_await request.may_run(**image);
  if (is_usable) {
    eviction::PulledImages(node.instance.host_dir).note_use((*image)->id, node.loop.wall_time());
    node.record_event(pod, spec.name, "Pulled",
                      fmt::format("Container image \"{}\" already present on machine", spec.image));
    co_return **image;
  }
  // As on a kubelet, the words do not reveal that another pod's private image is here.
  if (spec.pull_policy == kube::PullPolicy::kNever) {
    const std::string message =
        fmt::format("Container image \"{}\" is not present with pull policy of Never", spec.image);
    co_return fail_image(node, pod, spec.name, "ErrImageNeverPull", {"ErrImageNeverPull", message});
  }

  node.record_event(pod, spec.name, "Pulling", fmt::format("Pulling image \"{}\"", spec.image));
  const TimePoint begun = node.loop.now();
  const auto pulled = co_await request.pull_while_there_is_room();
  if (pulled) {
    const auto took = std::chrono::ceil<std::chrono::milliseconds>(node.loop.now() - begun);
    node.record_event(pod, spec.name, "Pulled",
                      fmt::format("Successfully pulled image \"{0}\" in {1} ({1} including "
                                  "waiting). Image size: {2} bytes.",
                                  spec.image, format_duration(took), pulled->size.count));
    co_return *pulled;
  }
  const std::string& cause = pulled.error().message;
  node.record_warning(pod, spec.name, "Failed",
                      fmt::format("Failed to pull image \"{}\": {}", spec.image, cause));
  node.record_warning(pod, spec.name, "Failed", fmt::format("Error: {}", kImagePullFailed));
  co_return tl::unexpected(StartError{std::string(kImagePullFailed), cause, 10s, 5min});
}

}  // namespace minion::executor
