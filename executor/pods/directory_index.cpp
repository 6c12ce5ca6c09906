#include "executor/pods/directory_index.h"

#include "executor/instance/pod_directories.h"

namespace minion::executor {

DirectoryIndex::DirectoryIndex(const Instance& instance) {
  for (const std::string& name : list_pod_directories(instance.disk_dir())) pods_.emplace(name);
}

void DirectoryIndex::remove(const kube::Uid& pod) {
  pods_.erase(pod);
  reclaimed_.erase(pod);
}

void DirectoryIndex::reclaim(const kube::Uid& pod) {
  if (pods_.contains(pod)) reclaimed_.insert(pod);
}

void DirectoryIndex::note(const Summaries& summaries, std::map<kube::Uid, PodSources>& all) const {
  for (const kube::Uid& uid : reclaimed_) all[uid].reclaimed = true;
  for (const kube::Uid& uid : pods_) {
    if (all.contains(uid) || !summaries.contains(uid.str())) all[uid].has_directory = true;
  }
  for (auto& [uid, sources] : all) {
    const auto found = summaries.find(uid.str());
    if (found != summaries.end()) sources.summary = found->second;
  }
}

}  // namespace minion::executor
