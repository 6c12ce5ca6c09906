#include "host.h"

#include "executor_process.h"
#include "promises.h"

namespace minion::simulation {

Host::Host(Cluster& cluster, std::string host_name)
    : name(std::move(host_name)),
      docker(cluster, name),
      cluster_(cluster),
      world_(cluster.world),
      supervisor_(world_) {
  boot_new_agent();
}

Host::~Host() = default;

void Host::boot_new_agent() {
  mesos::Agent info{.id = mesos::AgentId(fmt::format("{}-S{}", name, agents_.size())),
                    .hostname = name,
                    .ip = "10.0.0.1",
                    .has_task_limits = true};
  mesos::ResourceGroup all{.amounts = {Millicpu(4000), mebibytes(4096)}};
  all.amounts.ports.add({31000, 31009});
  info.resources.add(all);
  agents_.push_back(std::make_unique<Agent>(cluster_, *this, std::move(info)));
}

void Host::start_minion() {
  sandbox.emplace();
  run_executor();
}

void Host::run_executor() {
  executor_ = std::make_unique<ExecutorProcess>(cluster_, *this);
}

void Host::destroy_minion() {
  for (const auto& [id, container] : docker.containers()) {
    cluster_.promises.stopping(docker.containers(), id);
  }
  supervisor_.renew();
  executor_.reset();
  sandbox.reset();
  docker.clear();
}

void Host::restart_agent(Duration time) {
  if (!agent().up()) return;
  agent().crash();
  world_.after(time, [this] { agent().start(); });
}

void Host::crash_executor() {
  if (!executor_) return;
  executor_.reset();
  if (!sandbox->task_records.empty() && world_.strikes(Fault::kDamagedCheckpoint, 3)) {
    std::string& text = world_.pick(sandbox->task_records).second;
    text.resize(text.size() / 2);
  }
  supervisor_.after(world_.between(0s, 1s), [this] { run_executor(); });
}

void Host::crash_minion() {
  for (const auto& [id, task] : agent().tasks()) {
    if (const auto pod = contract::pod_of_task(id)) cluster_.promises.excuse(*pod);
  }
  docker.clear();
  agent().note_exit();
}

// Neither side notices at once, and what they send meanwhile is lost.
void Host::cut_off(Duration time, bool from_master_only) {
  master_cut_until_ = std::max(master_cut_until_, world_.now() + time);
  if (!from_master_only) api_cut_until_ = master_cut_until_;
  world_.after(world_.between(0s, std::min<Duration>(time, 10s)), [this] {
    agent().lose_master();
    cluster_.master.lose(agent().id());
  });
}

void Host::crash(Duration time, Return how) {
  if (!agent().up()) return;
  agent().crash();
  crash_minion();
  lost_ = how == Return::kNever;
  if (lost_) return;
  world_.after(time,
               [this, how] { how == Return::kWithNewId ? boot_new_agent() : agent().start(); });
}

}  // namespace minion::simulation
