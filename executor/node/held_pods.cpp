#include "executor/node/held_pods.h"

#include "common/base/backoff.h"
#include "common/base/json_stream.h"
#include "common/contract/names.h"

namespace minion::executor {
namespace {

bool has_no_spec(const kube::Pod& pod) {
  return pod.spec.containers.empty();
}

kube::Pod summary_of(const kube::Meta& meta, kube::Phase phase) {
  return {.meta = {.ns = meta.ns,
                   .name = meta.name,
                   .uid = meta.uid,
                   .resource_version = meta.resource_version,
                   .generation = meta.generation,
                   .created = meta.created,
                   .deletion_time = meta.deletion_time,
                   .deletion_grace = meta.deletion_grace},
          .status = {.phase = phase}};
}

// Any value that Minion writes is shorter than this.
constexpr std::size_t kLongestOwnAnnotation = 1024;

void copy_annotation(JsonView object, std::string_view key, kube::Meta& meta) {
  meta.annotations.erase(std::string(key));
  if (const JsonView value = object["metadata"]["annotations"][key]) {
    meta.annotations.emplace(key, value.text().substr(0, kLongestOwnAnnotation));
  }
}

std::string describe_excess(Bytes size) {
  return fmt::format(
      "its metadata and spec would take {} MiB of the node's memory, and the most is {} MiB; move "
      "data from its variables, arguments, labels and annotations to a ConfigMap",
      size.mebibytes_rounded_up(), kLargestPod.mebibytes_rounded_up());
}

}  // namespace

HeldPods::HeldPods(kube::Client& client, kube::Informer<kube::Pod>& pods,
                   PodCheckpoints& checkpoints, kube::EventRecorder& events, Callback on_read)
    : client_(client),
      pods_(pods),
      checkpoints_(checkpoints),
      events_(events),
      on_read_(std::move(on_read)) {}

kube::Pod HeldPods::decode(JsonView object) {
  kube::PodStatus status = kube::decode_pod_status(object["status"]);
  kube::Pod summary = summary_of(kube::decode_meta(object), status.phase);
  copy_annotation(object, kube::kMirrorAnnotation, summary.meta);
  copy_annotation(object, contract::kTaskIdAnnotation, summary.meta);
  if (!summary.is_mirror() && !is_needed(summary)) {
    refused_.erase(summary.meta.uid);
    checkpoints_.drop_unsaved(summary.meta.uid);
    return summary;
  }
  summary.status = std::move(status);
  // A static pod's spec comes from its manifest.
  if (summary.is_mirror()) return summary;

  const Bytes size = footprint(object["metadata"]) + footprint(object["spec"]);
  if (size > kLargestPod) return decode_oversized(object, std::move(summary), size);
  refused_.erase(summary.meta.uid);
  kube::Pod pod = kube::decode_pod(object);
  checkpoints_.note(pod, object);
  return pod;
}

kube::Pod HeldPods::decode_oversized(JsonView object, kube::Pod summary, Bytes size) {
  const kube::Uid uid = summary.meta.uid;
  checkpoints_.note_gone(uid);
  const PodPointer held = pods_.find(summary.meta.key());
  const bool held_whole =
      held && held->meta.uid == uid && !has_no_spec(*held) && !refused_.contains(uid);
  if (!held_whole && has_started(uid)) {
    refused_.erase(uid);
    return kube::decode_pod(object);
  }
  if (held_whole) {
    summary.spec = held->spec;
    summary.meta.generation = held->meta.generation;
    summary.meta.labels = held->meta.labels;
    summary.meta.annotations = held->meta.annotations;
    events_.warning({"Pod", summary.meta}, kPodTooLarge,
                    "The node ignores changes to the pod: " + describe_excess(size));
  } else {
    // With no image, nothing could be started from it.
    summary.spec.containers = {{.name = "refused"}};
    summary.spec.node_name = object["spec"]["nodeName"].string();
    refused_[uid] = size;
  }
  copy_annotation(object, contract::kTaskIdAnnotation, summary.meta);
  return summary;
}

void HeldPods::note_gone(const kube::Uid& pod) {
  refused_.erase(pod);
  checkpoints_.note_gone(pod);
}

std::optional<std::string> HeldPods::refusal_of(const kube::Uid& pod) const {
  const auto found = refused_.find(pod);
  return found != refused_.end() ? std::optional(describe_excess(found->second)) : std::nullopt;
}

bool HeldPods::is_needed(const kube::Pod& pod) const {
  return !needs_ || (needs_->all_unfinished && !kube::is_terminal(pod.status.phase)) ||
         needs_->known.contains(pod.meta.uid) || has_started(pod.meta.uid);
}

bool HeldPods::has_started(const kube::Uid& pod) const {
  return needs_ && needs_->started.contains(pod);
}

bool HeldPods::must_be_read(const kube::Pod& held) const {
  if (held.is_mirror() || !is_needed(held)) return false;
  const kube::Uid& uid = held.meta.uid;
  return has_no_spec(held) || (refused_.contains(uid) && has_started(uid));
}

void HeldPods::set_needs(PodNeeds needs) {
  needs_ = std::move(needs);
  unread_.clear();
  for (const auto& [key, pod] : pods_.objects()) {
    if (must_be_read(*pod)) {
      unread_[pod->meta.uid] = key;
    } else if (!has_no_spec(*pod) && !is_needed(*pod)) {
      refused_.erase(pod->meta.uid);
      checkpoints_.drop_unsaved(pod->meta.uid);
      pods_.replace(std::make_shared<const kube::Pod>(summary_of(pod->meta, pod->status.phase)));
    }
  }
  if (!unread_.empty() && !reader_.running()) reader_ = Job(client_.loop(), read_pods());
}

Task<> HeldPods::read_pods() {
  Backoff backoff(100ms, 10s);
  Random random = client_.loop().make_random();
  // The watch usually brings a pod within the first wait.
  while (!unread_.empty()) {
    co_await sleep(client_.loop(), backoff.next(random));
    const std::map<kube::Uid, std::string> pods = unread_;
    for (const auto& entry : pods) co_await read_pod(entry.second);
  }
}

Task<> HeldPods::read_pod(std::string key) {
  PodPointer held = pods_.find(key);
  if (!held || !must_be_read(*held)) co_return;
  const auto object = co_await client_.get(kube::pod_path(held->meta));
  held = pods_.find(key);
  if (!object && !kube::is_connection_failure(object.error()) && held) {
    log::warning("pod {}: cannot read it: {}", key, object.error().message);
  }
  if (!object || !held || !must_be_read(*held)) co_return;
  // Any other version is on its way in the watch, whose order must not be upset.
  const JsonView metadata = (*object)["metadata"];
  if (metadata["uid"].text() != held->meta.uid.str() ||
      metadata["resourceVersion"].text() != held->meta.resource_version) {
    co_return;
  }
  pods_.replace(std::make_shared<const kube::Pod>(decode(*object)));
  on_read_();
}

}  // namespace minion::executor
