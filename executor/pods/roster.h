// A node's pods. It gathers what the sources say about each, and keeps one worker for each pod
// that has an assignment.
#pragma once

#include <map>
#include <set>

#include "executor/pods/worker.h"
#include "executor/static_source.h"
#include "executor/tasks/ledger.h"

namespace minion::executor {

class Roster {
 public:
  using Workers = std::map<kube::Uid, PodWorker>;

  // `ledger` is null without Mesos. `on_progress` asks for another survey.
  Roster(PodSite site, std::string node_name, const StaticSource& statics, Ledger* ledger,
         Callback on_progress);

  void survey(const Situation& situation);
  void containers_changed(const kube::Uid& pod);
  void runtime_changed();

  const Workers& workers() const { return workers_; }
  const PodWorker* find(const kube::Uid& pod) const;

 private:
  struct StaticPod {
    std::shared_ptr<const static_pods::Manifest> manifest;
    PodPointer pod;
  };

  void follow_manifests();
  void repair_ledger();
  std::map<kube::Uid, Sightings> gather() const;
  void apply(const kube::Uid& uid, std::optional<Assignment> assignment);
  void admit(const Assignment& newcomer);
  void keep_inputs(const Situation& situation);
  void mirror(const Situation& situation);

  PodSite site_;
  std::string node_name_;
  const StaticSource& statics_;
  Ledger* ledger_;
  Callback on_progress_;
  StaticSource::Manifests manifests_;  // What static_pods_ was made from.
  std::map<kube::Uid, StaticPod> static_pods_;
  std::set<kube::Uid> inherited_files_;  // Left by an earlier executor, and with no worker yet.
  Workers workers_;
};

}  // namespace minion::executor
