#include "host.h"

#include "executor/instance/pod_directories.h"
#include "executor/mesos/task_store.h"
#include "executor/volumes/pod_volumes.h"
#include "promises.h"

namespace minion::simulation {

Host::Host(Cluster& cluster, std::string host_name, std::string directory)
    : name(std::move(host_name)),
      engine(cluster, name),
      cluster_(cluster),
      world_(cluster.world),
      directory_(std::move(directory)),
      api_(cluster, *this),
      agent_api_(world_, *this),
      supervisor_(world_) {
  boot_new_agent();
}

Host::~Host() {
  kill_executor();
  invariant(remove_tree(directory_).has_value(), "a host's files can be removed");
}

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
  machine_.emplace(directory_, engine, api_, agent_api_);
  pods_dir_ = machine_->instance().disk_dir();
  run_executor();
}

void Host::run_executor() {
  world_.note("executor on {}: starts", name);
  loop_.emplace(world_, world_.random().next());
  // Each exit code that an executor chooses makes the supervisor end the minion.
  executor_ = machine_->start_executor(*loop_, [this](int code) {
    world_.note("executor on {}: exits with {}", name, code);
    supervisor_.after(0s, [this] { agent().note_exit(); });
  });
}

void Host::kill_executor() {
  executor_.reset();
  loop_.reset();
}

void Host::destroy_minion() {
  for (const auto& [id, container] : engine.containers()) {
    cluster_.promises.stopping(engine.containers(), id);
  }
  supervisor_.renew();
  kill_executor();
  remove_files();
  engine.clear();
}

void Host::remove_files() {
  if (!machine_) return;
  const executor::Instance& instance = machine_->instance();
  invariant(remove_tree(instance.root_dir) && remove_tree(instance.runtime_dir),
            "a minion's files can be removed");
  machine_.reset();
  for (const kube::Uid& uid : pods_with_directories()) {
    if (!pods_with_data_.insert(uid).second) continue;
    invariant(replace_file(fmt::format("{}/{}/data", pods_dir_, uid), "").has_value(),
              "a pod's directory can be written to");
  }
}

std::vector<kube::Uid> Host::pods_with_directories() const {
  std::vector<kube::Uid> pods;
  for (const std::string& uid : executor::list_pod_directories(pods_dir_)) pods.emplace_back(uid);
  return pods;
}

std::vector<kube::Uid> Host::pods_that_lost_data() const {
  std::vector<kube::Uid> pods;
  for (const kube::Uid& uid : pods_with_data_) {
    if (!path_exists(fmt::format("{}/{}/data", pods_dir_, uid))) pods.push_back(uid);
  }
  return pods;
}

std::vector<kube::Uid> Host::pods_with_files() const {
  return machine_ ? executor::pods_with_files(machine_->instance()) : std::vector<kube::Uid>();
}

void Host::restart_agent(Duration time) {
  if (!agent().up()) return;
  agent().crash();
  world_.after(time, [this] { agent().start(); });
}

void Host::crash_executor() {
  if (!executor_) return;
  kill_executor();
  damage_a_task_record();
  supervisor_.after(world_.between(0s, 1s), [this] { run_executor(); });
}

void Host::damage_a_task_record() {
  const std::string directory = machine_->instance().root_dir + executor::TaskStore::kDirectory;
  const std::vector<std::string> names = list_directory(directory).value();
  if (names.empty() || !world_.strikes(Fault::kDamagedCheckpoint, 3)) return;
  const std::string path = directory + "/" + world_.pick(names);
  if (base_name(path).starts_with("extension")) cluster_.promises.note_lost_extension(name);
  const std::string text = read_file(path).value();
  invariant(replace_file(path, text.substr(0, text.size() / 2)).has_value(), "it can be damaged");
}

void Host::crash_minion() {
  for (const auto& [id, task] : agent().tasks()) {
    if (const auto pod = contract::pod_of_task(id)) cluster_.promises.allow_failure(*pod);
  }
  engine.clear();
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
