#include "host.h"

#include "executor/instance/pod_directories.h"
#include "executor/mesos/task_store.h"
#include "executor/volumes/pod_volumes.h"
#include "promises.h"
#include "releases.h"

namespace minion::simulation {

Host::Host(Cluster& cluster, std::string host_name, std::string directory)
    : name(std::move(host_name)),
      engine(cluster, name),
      cluster_(cluster),
      world_(cluster.world),
      directory_(std::move(directory)),
      api_(cluster, *this),
      agent_api_(world_, *this) {
  boot_new_agent();
}

Host::~Host() {
  supervisor_.reset();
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

void Host::start_minion(const mesos::Executor& executor) {
  machine_.emplace(directory_, engine, api_, agent_api_);
  machine_->servers[Releases::kUrl] = &cluster_.releases;
  pods_dir_ = machine_->instance().disk_dir();
  supervisor_.emplace(world_, name, *machine_, executor, [this] { agent().note_exit(); });
}

void Host::destroy_minion() {
  for (const auto& [id, container] : engine.containers()) {
    cluster_.promises.stopping(engine.containers(), id);
  }
  supervisor_.reset();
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
  if (supervisor_ && supervisor_->crash_executor()) damage_a_task_record();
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
