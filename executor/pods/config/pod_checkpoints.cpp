#include "executor/pods/config/pod_checkpoints.h"

#include "common/base/files.h"
#include "executor/pods/config/checkpoint.h"

namespace minion::executor {
namespace {

// Under Mesos it takes what the pod leaves of contract::kPodOverhead, or the executor's own memory.
constexpr Bytes kLargestPodCheckpoint = kibibytes(256);

Json without_member(JsonView object, std::string_view unwanted) {
  Json rest = Json::object({});
  for (const auto& [key, value] : object.members()) {
    if (key != unwanted) rest.set(key, value);
  }
  return rest;
}

// Gives nothing for a pod that is too large. A copy of a document takes many times the memory of
// its text, so the parts that a pod can make huge are not copied first.
std::optional<std::string> encode_if_small(JsonView pod) {
  if (std::ssize(pod["spec"].dump()) > kLargestPodCheckpoint.count) return std::nullopt;
  Json kept = without_member(pod, "metadata");
  kept.set("metadata", without_member(pod["metadata"], "managedFields"));
  std::string text = encode_checkpoint(kept);
  if (std::ssize(text) > kLargestPodCheckpoint.count) return std::nullopt;
  return text;
}

}  // namespace

void PodCheckpoints::note(const kube::Pod& pod, JsonView object) {
  const kube::Uid& uid = pod.meta.uid;
  if (pod.is_mirror() || kube::is_terminal(pod.status.phase)) return note_gone(uid);
  std::optional<std::string> text = encode_if_small(object);
  if (!text) {
    log::warning("pod {} ({}) is larger than {}, so a new executor will need the API server for it",
                 pod.meta.key(), uid, kLargestPodCheckpoint);
    note_gone(uid);
  } else if (path_exists(path_of(uid.str()))) {
    save(uid, *text);
  } else {
    unsaved_[uid] = std::move(*text);
  }
}

void PodCheckpoints::note_gone(const kube::Uid& pod) {
  unsaved_.erase(pod);
  end(pod);
}

void PodCheckpoints::begin(const kube::Uid& pod) {
  if (const auto unsaved = unsaved_.extract(pod)) save(pod, unsaved.mapped());
}

void PodCheckpoints::end(const kube::Uid& pod) {
  remove_checkpoint(path_of(pod.str()));
}

std::vector<PodPointer> PodCheckpoints::read_all() const {
  std::vector<PodPointer> pods;
  for (const std::string& name : list_directory(memory_dir_).value_or(std::vector<std::string>())) {
    if (!path_exists(path_of(name))) continue;
    const std::optional<Json> object = read_checkpoint(path_of(name));
    if (object) pods.push_back(std::make_shared<const kube::Pod>(kube::decode_pod(*object)));
  }
  return pods;
}

std::string PodCheckpoints::path_of(const std::string& uid) const {
  return fmt::format("{}/{}/pod.json", memory_dir_, uid);
}

void PodCheckpoints::save(const kube::Uid& pod, const std::string& text) {
  const auto written = write_checkpoint(path_of(pod.str()), text);
  written ? saving_.clear() : saving_.report(written.error().message);
}

}  // namespace minion::executor
