// Keeps the host-port EndpointSlices as core/endpoints/plan_slices.h plans them, writing only what
// differs.
#pragma once

#include <set>

#include "common/kube/events.h"
#include "common/kube/informer.h"
#include "scheduler/core/core.h"
#include "scheduler/core/endpoints/plan_writes.h"
#include "scheduler/core/endpoints/service_index.h"

namespace minion::scheduler {

class EndpointPublisher {
 public:
  // `pods` and `services` must be synced. If the first list of slices shows that a change of mode
  // may be under way, it calls `on_mixed_slices`, which must tell the core.
  EndpointPublisher(kube::Client& client, kube::EventRecorder& events, const Core& core,
                    const kube::Informer<Pod>& pods, const kube::Informer<Service>& services,
                    Callback on_mixed_slices);

  void pod_changed(const PodPointer& before, const PodPointer& after);
  void node_changed(const NodePointer& before, const NodePointer& after);
  void service_changed(const ServicePointer& before, const ServicePointer& after);
  // Call this after each of the core's decisions.
  void follow_core();

  std::string problem() const;

 private:
  struct Warned {
    std::vector<std::string> of_missing_endpoints;
    bool of_double_listing = false;
  };

  void mark(std::string service_key);
  Task<> run();
  Task<Result<>> publish(std::string service_key);
  std::vector<SliceWrite> writes_for(const std::string& service_key);
  Task<Result<bool>> send(std::string ns, const SliceWrite& write);
  SlicePlan plan(const std::string& service_key);
  void warn(const std::string& service_key, const Service& service, const SlicePlan& plan);

  kube::Client& client_;
  kube::EventRecorder& events_;
  const Core& core_;
  const kube::Informer<Service>& services_;
  Callback on_mixed_slices_;
  bool mixed_ = false;
  bool informed_ = false;  // Whether the core has ever known what the nodes run.
  ServiceIndex index_;
  std::map<std::string, TimePoint> not_before_;
  std::set<std::string> due_;                               // Services, by their keys.
  std::map<std::string, std::set<std::string>> slices_of_;  // The keys of each Service's slices.
  std::map<std::string, Warned> warned_;
  log::ThrottledWarning warning_{"publishing endpoints"};
  Wakeup wakeup_;
  kube::Informer<Slice> slices_;
  Job job_;
};

}  // namespace minion::scheduler
