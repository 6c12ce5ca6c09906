// The shell: joins the core to the API server and to Mesos.
#pragma once

#include "scheduler/options.h"
#include "scheduler/policies/policy_publisher.h"
#include "scheduler/shell/address.h"
#include "scheduler/shell/endpoint_publisher.h"
#include "scheduler/shell/issuer.h"
#include "scheduler/shell/leader_lease.h"
#include "scheduler/shell/lease_renewer.h"
#include "scheduler/shell/mesos_link.h"
#include "scheduler/shell/node_writer.h"
#include "scheduler/shell/pod_writer.h"
#include "scheduler/web/report.h"

namespace minion::scheduler {

class Scheduler {
 public:
  // It only watches until lead() is called. `on_fatal` is called for an error that it cannot
  // recover from.
  Scheduler(Loop& loop, const Options& options, const kube::Config& config, ServingInfo serving,
            std::function<void(const Error&)> on_fatal);

  void lead();
  bool leads() const { return leading_; }
  // Whether its informers have synced, so that it leads or could do so at once.
  bool is_synced() const { return pods_ && unsynced_ == 0; }

  void reconcile();

  Framework framework() const { return {mesos_.framework(), mesos_.master_url()}; }
  Report report() const { return {core_, framework(), Clock::now()}; }
  void add_to(Metrics& metrics, bool names_namespaces) const;

  // A sentence for each thing that is wrong now.
  std::vector<std::string> problems() const;

 private:
  struct Namespace {
    kube::Meta meta;
  };

  Task<> run();
  void watch_cluster();
  template <class T, class Changed>
  void watch(std::optional<kube::Informer<T>>& informer, std::string path, T (*decode)(JsonView),
             Changed changed);
  void watch_storage();
  void decide_soon();
  void decide();
  void handle_event(const mesos::SchedulerEvent& event);
  void act(Action action);
  void perform(mesos::SchedulerCall call);
  void perform(action::ListExecutors /*request*/) { mesos_.list_executors(); }
  void perform(action::RecordEvent event);
  template <class PodAction>
  void perform(PodAction action) {
    pod_writer_.submit(std::move(action));
  }

  Loop& loop_;
  std::string scheduler_name_;
  ServingInfo serving_;
  mesos::ExecutorId executor_;
  std::function<void(const Error&)> on_fatal_;
  Random random_ = Random::from_entropy();
  Core core_;
  Timer timer_;
  bool decision_due_ = false;
  TimePoint next_decision_not_before_;  // See decide().

  // Each client has a rate limit of its own.
  kube::Client pod_client_;
  kube::Client node_client_;
  kube::Client endpoint_client_;
  kube::Client event_client_;
  kube::Client certificate_client_;
  kube::Client lease_client_;  // The number of idle Nodes sets its rate.

  kube::Client policy_client_;  // It makes one call at a time.
  kube::EventRecorder events_;
  FrameworkStore store_;
  MesosLink mesos_;
  PodWriter pod_writer_;
  std::optional<Issuer> issuer_;
  bool may_lead_ = false;
  bool leading_ = false;
  int unsynced_ = 0;
  Wakeup progress_;
  std::vector<Callback> replays_;  // Each tells the core of all that one informer holds.
  // These start only once the API server has answered, so that only one client reports an outage at
  // start-up.
  std::optional<kube::Informer<Pod>> pods_;
  std::optional<kube::Informer<Node>> nodes_;
  std::optional<kube::Informer<Namespace>> namespaces_;
  std::optional<kube::Informer<StorageClaim>> claims_;
  std::optional<kube::Informer<StorageVolume>> volumes_;
  std::optional<kube::Informer<StorageClass>> classes_;
  std::optional<kube::Informer<CsiNode>> csi_nodes_;
  std::optional<kube::Informer<CsiDriver>> csi_drivers_;
  std::optional<kube::Informer<StorageCapacity>> capacities_;
  std::optional<kube::Informer<VolumeAttachment>> attachments_;
  std::optional<kube::Informer<Budget>> budgets_;
  std::optional<kube::Informer<Service>> services_;
  std::optional<LeaderLease> leader_lease_;
  std::optional<NodeWriter> node_writer_;
  std::optional<LeaseRenewer> lease_renewer_;
  std::optional<EndpointPublisher> endpoints_;
  std::optional<PolicyPublisher> policies_;
  Job job_;
};

}  // namespace minion::scheduler
