// Decides how much the executor holds of each pod that is bound to its node.
//
// Anybody who may create a pod may bind it to a node, and a finished pod may never be deleted. So a
// pod is held whole only while the node has to do with it, and otherwise as a summary. A new task's
// pod is written to by the scheduler, so the watch brings it whole. Any other is read when needed.
#pragma once

#include <set>

#include "common/kube/events.h"
#include "common/kube/informer.h"
#include "executor/pods/config/pod_checkpoints.h"

namespace minion::executor {

// For a pod's metadata and spec, as footprint() counts them.
constexpr Bytes kLargestPod = mebibytes(2);
constexpr std::string_view kPodTooLarge = "PodTooLarge";

struct PodNeeds {
  bool all_unfinished = true;  // As without Mesos, where a pod needs no task.
  std::set<kube::Uid> known;   // Each has a task or a worker.
  // Each has containers or files. An earlier executor may have admitted it, so it is not refused.
  std::set<kube::Uid> started;
};

class HeldPods {
 public:
  HeldPods(kube::Client& client, kube::Informer<kube::Pod>& pods, PodCheckpoints& checkpoints,
           kube::EventRecorder& events, Callback on_read);

  // For the informer.
  kube::Pod decode(JsonView object);
  void note_gone(const kube::Uid& pod);

  // Summarises the pods that are no longer needed, and begins to read those that now are.
  void set_needs(PodNeeds needs);
  // Nothing may be decided about such a pod yet.
  bool is_being_read(const kube::Uid& pod) const { return unread_.contains(pod); }

  // Why the pod must not run, if it is too large. Only a stand-in for its spec is held then.
  std::optional<std::string> refusal_of(const kube::Uid& pod) const;

 private:
  bool is_needed(const kube::Pod& pod) const;
  bool has_started(const kube::Uid& pod) const;
  bool must_be_read(const kube::Pod& held) const;
  kube::Pod decode_oversized(JsonView object, kube::Pod summary, Bytes size);
  Task<> read_pods();
  Task<> read_pod(std::string key);

  kube::Client& client_;
  kube::Informer<kube::Pod>& pods_;
  PodCheckpoints& checkpoints_;
  kube::EventRecorder& events_;
  Callback on_read_;
  std::optional<PodNeeds> needs_;            // Until they are known, every pod is needed.
  std::map<kube::Uid, Bytes> refused_;       // With their sizes.
  std::map<kube::Uid, std::string> unread_;  // With their keys.
  Job reader_;
};

}  // namespace minion::executor
