// Which pods may have a directory on disk. A directory lasts until its pod is deleted, so most have
// no worker, and each costs only its UID here.
#pragma once

#include <set>
#include <string_view>
#include <unordered_map>

#include "executor/instance/instance.h"
#include "executor/pods/desired_pod.h"

namespace minion::executor {

class DirectoryIndex {
 public:
  // The pods of the API server that are held only as a summary, by UID.
  using Summaries = std::unordered_map<std::string_view, PodPointer>;

  // Begins with the directories that earlier executors have left.
  explicit DirectoryIndex(const Instance& instance);

  void add(const kube::Uid& pod) { pods_.insert(pod); }
  void remove(const kube::Uid& pod);

  // Marks a finished pod's directory, if it has one, to go although the pod stays.
  void reclaim(const kube::Uid& pod);
  bool is_reclaiming() const { return !reclaimed_.empty(); }

  // Tells the sources of the directories and summaries. It adds no entry for a directory that
  // merely stays.
  void note(const Summaries& summaries, std::map<kube::Uid, PodSources>& all) const;

 private:
  std::set<kube::Uid> pods_;
  std::set<kube::Uid> reclaimed_;
};

}  // namespace minion::executor
