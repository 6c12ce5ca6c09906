// Runs one running container's hooks and probes, and writes what they find into the journal.
//
//   postStart -> the startup probe -> the liveness and readiness probes -> preStop
//
// A new executor goes on from the journal. A hook that was cut short runs again.
#pragma once

#include "executor/pods/journal.h"
#include "executor/pods/probes/handlers.h"
#include "executor/pods/probes/probe_counts.h"

namespace minion::executor {

class Prober {
 public:
  Prober(const NodeContext& node, Journal& journal, ProbeCounts& counts,
         std::shared_ptr<const kube::Pod> pod, const Container& container, std::string pod_ip,
         Callback on_change);

  // Begins the preStop hook, and ends all probes but the readiness probe.
  void begin_stop();
  bool has_pre_stop() const { return checks_.pre_stop.has_value(); }
  bool pre_stop_runs() const { return pre_stop_.running(); }
  bool post_start_runs() const;

 private:
  Task<> start_up();
  Task<> watch_liveness();
  Task<> watch_readiness();
  Task<> run_pre_stop();
  Task<bool> run_hook(const kube::Action& hook, std::string_view name);
  Task<> await_first_probe(const kube::Probe& probe, Duration at_least);
  Task<bool> probe_until_changed(const kube::Probe& probe, std::string_view name,
                                 std::optional<bool> current);
  void set(bool ProbeResults::*flag, bool value);
  void mark_failed(std::string_view check);

  const NodeContext& node_;
  Journal& journal_;
  ProbeCounts& counts_;
  std::shared_ptr<const kube::Pod> pod_;
  HandlerTarget target_;
  const kube::Checks& checks_;
  WallTime started_;
  Callback on_change_;
  bool stopping_ = false;
  int failure_events_ = 0;
  TimePoint last_failure_event_;
  Job start_up_;
  Job liveness_;
  Job readiness_;
  Job pre_stop_;
};

}  // namespace minion::executor
