// The shell round the executor's real ledger, outbox, assignments and updates, as
// executor::PodManager, AgentConnection and MesosExecutor are. It runs no static pod.
#pragma once

#include "executor/mesos/update_queue.h"
#include "pod_process.h"

namespace minion::simulation {

class ExecutorProcess {
 public:
  ExecutorProcess(Cluster& cluster, Host& host);
  ~ExecutorProcess();

 private:
  void subscribe();
  void handle(const mesos::to_executor::Event& event);
  void send_updates();
  void follow_docker(const kube::Uid& pod);
  void refresh_view(const kube::Uid& pod);

  void sync();
  std::map<kube::Uid, executor::PodSources> gather() const;
  void apply(const kube::Uid& uid, std::optional<executor::DesiredPod> desired);
  executor::TaskFacts facts_of(const executor::TaskRecord& record) const;
  void settle_tasks();
  void shut_down();
  void leave_in(Duration time);

  Cluster& cluster_;
  World& world_;
  Host& host_;
  Life life_;
  Alarm next_sync_;
  executor::TaskStore task_store_;
  executor::UpdateQueue updates_;
  bool subscribed_ = false;
  std::optional<WallTime> shutdown_at_;
  bool found_unfit_ = false;
  bool agent_unreachable_ = false;
  DockerView view_;
  Watch<Pod> pods_;
  Watch<Node> nodes_;
  PodProcess::Site site_;
  std::map<kube::Uid, PodProcess> workers_;
};

}  // namespace minion::simulation
