// Holds one pod's status, records events about its changes, and has it written to the API server.
#pragma once

#include "executor/pods/desired_pod.h"
#include "executor/pods/lifecycle/facts.h"
#include "executor/pods/node_context.h"
#include "executor/pods/status/status_writer.h"

namespace minion::executor {

class StatusTracker {
 public:
  // It goes on from the status that the pod has. `on_written` is called after each write.
  StatusTracker(const NodeContext& node, const DesiredPod& desired, Callback on_written);

  const kube::PodStatus& current() const { return status_; }
  bool is_terminal() const { return kube::is_terminal(status_.phase); }

  // Works the status out anew, unless it is final.
  void update(const PodFacts& facts);
  // A final status outlasts the containers that it describes.
  void make_final() { is_final_ = true; }
  // Takes over a terminal status that somebody else has stored.
  void adopt_if_terminal(const kube::PodStatus& stored);
  void reject(const kube::Pod& pod, const std::string& reason, const std::string& message);

  // On a node without an API server nothing is written, and is_written() is always true.
  void write(StatusWriter::Wanted wanted);
  bool is_written() const { return !writer_ || writer_->up_to_date(); }

 private:
  void record_changes(const kube::Pod& pod, const kube::PodStatus& next) const;

  const NodeContext& node_;
  kube::PodStatus status_;
  bool is_final_ = false;
  std::optional<StatusWriter> writer_;
};

}  // namespace minion::executor
