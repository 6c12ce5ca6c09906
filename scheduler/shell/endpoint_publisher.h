// Keeps the host-port EndpointSlices as core/endpoints/plan_slices.h plans them, writing only what
// differs.
#pragma once

#include <set>

#include "common/kube/events.h"
#include "common/kube/informer.h"
#include "scheduler/core/endpoints/service_index.h"

namespace minion::scheduler {

class EndpointPublisher {
 public:
  // `pods` must be synced. If not `enabled`, it only removes the slices of earlier runs.
  EndpointPublisher(kube::Client& client, kube::EventRecorder& events,
                    const kube::Informer<Pod>& pods, bool enabled);

  void pod_changed(const PodPointer& before, const PodPointer& after);

  std::string problem() const;

 private:
  struct Write;

  void mark(std::string service_key);
  Task<> run();
  Task<Result<>> publish(std::string service_key);
  std::vector<Write> writes_for(const std::string& service_key);
  Task<Result<bool>> send(std::string ns, const Write& write);
  SlicePlan plan(const std::string& service_key);

  kube::Client& client_;
  kube::EventRecorder& events_;
  bool enabled_;
  ServiceIndex index_;
  std::map<std::string, TimePoint> not_before_;
  std::set<std::string> due_;                               // Services, by their keys.
  std::map<std::string, std::set<std::string>> slices_of_;  // The keys of each Service's slices.
  std::map<std::string, std::vector<std::string>> warned_;
  log::ThrottledWarning warning_{"publishing endpoints"};
  Wakeup wakeup_;
  kube::Informer<Service> services_;
  kube::Informer<Slice> slices_;
  Job job_;
};

}  // namespace minion::scheduler
