#include "executor/pods/pod_manager.h"

#include <list>

#include "executor/instance/pod_directories.h"
#include "executor/pods/admission.h"
#include "executor/pods/config/security.h"
#include "static-pods/node_pod.h"

namespace minion::executor {
namespace {

// A static pod's new version waits for the old one to go, since both may want the same ports and
// host paths.
void mark_taken_names(std::map<kube::Uid, PodSources>& all) {
  std::set<std::string> leaving;
  for (const auto& [uid, sources] : all) {
    if (sources.in_manifests || sources.containers.empty()) continue;
    const ContainerIdentity& identity = sources.containers.front().identity;
    if (identity.is_static) leaving.insert(identity.pod_namespace + "/" + identity.pod_name);
  }
  for (auto& [uid, sources] : all) {
    sources.name_is_taken =
        sources.in_manifests && leaving.contains(sources.in_manifests->meta.key());
  }
}

bool is_summary(const kube::Pod& pod) {
  return pod.spec.containers.empty() && !pod.meta.deletion_time;
}

bool is_newcomer(const PodSources& sources, const DesiredPod& desired) {
  // A new task is admitted anew, although an earlier minion may have left the pod's directory.
  const bool was_here = sources.has_files || (sources.has_directory && desired.task.empty());
  return !desired.is_static && !desired.stop && !sources.last && !was_here &&
         sources.containers.empty() && !kube::is_terminal(desired.pod->status.phase);
}

}  // namespace

PodManager::PodManager(NodeContext node, std::string node_name,
                       const StaticPodSource& static_source, TaskStore* task_store,
                       std::string hosts_kubelet_dir, Callback on_progress)
    : node_(std::move(node)),
      node_name_(std::move(node_name)),
      static_source_(static_source),
      task_store_(task_store),
      on_progress_(std::move(on_progress)),
      volume_manager_({node_.loop, node_.instance, node_.runtime.socket(), node_.api},
                      std::move(hosts_kubelet_dir),
                      {.pod_changed =
                           [this](const kube::Uid& pod) {
                             if (const auto worker = workers_.find(pod); worker != workers_.end())
                               worker->second.mounts_changed();
                           },
                       .changed = on_progress_}) {
  for (const kube::Uid& uid : pods_with_files(node_.instance)) {
    inherited_files_.insert(uid);
  }
  for (const kube::Uid& uid : migration_.pods()) directories_.add(uid);
  name_needed_pods();
}

void PodManager::sync(const NodeState& node_state) {
  name_needed_pods();
  if (node_state.shutdown_at) volume_manager_.shut_down();
  volume_manager_.follow_node();
  if (node_.runtime.state() != Runtime::State::kReady) return;
  follow_manifests();
  repair_task_records();
  const Holdings holdings = task_store_ != nullptr ? Holdings(task_store_->records()) : Holdings();
  std::multimap<WallTime, DesiredPod> newcomers;
  const DriverDemand demand = driver_demand();
  bool holds_back_stop = false;
  for (const auto& [uid, sources] : gather()) {
    if (node_.runtime.in_doubt(uid) || migration_.holds_back(sources, node_state)) continue;
    if (node_.api != nullptr && node_.api->held_pods.is_being_read(uid) && !node_state.shutdown_at)
      continue;
    std::optional<DesiredPod> desired = desired_pod(sources, node_state);
    if (desired && spares_on_trial(sources, *desired, node_state)) continue;
    if (desired && stop_order_.holds_back(sources, *desired, demand, node_.loop.wall_time())) {
      holds_back_stop = true;
      continue;
    }
    if (desired) desired->room = room_for(*desired, holdings, node_state);
    if (desired && is_newcomer(sources, *desired)) {
      newcomers.emplace(desired->pod->meta.created, *desired);
    } else {
      apply(uid, std::move(desired));
    }
  }
  for (const auto& [created, desired] : newcomers) admit(desired, node_state.pressure);
  holds_back_stop ? next_review_of_stops_.after(1s, on_progress_) : stop_order_.reset();
  sync_mounts(node_state);
  sync_mirror_pods(node_state);
  drop_unused_inputs(node_state);
  name_needed_pods();
}

void PodManager::name_needed_pods() {
  if (node_.api == nullptr) return;
  // Any pod may be the one whose task has a damaged record.
  PodNeeds needs{.all_unfinished = task_store_ == nullptr || !task_store_->damage().empty(),
                 .started = inherited_files_};
  for (const auto& entry : node_.runtime.observed().pods()) needs.started.insert(entry.first);
  for (const auto& entry : workers_) needs.known.insert(entry.first);
  if (task_store_ != nullptr) {
    for (const auto& [id, record] : task_store_->records()) {
      if (record.placement) needs.known.insert(record.placement->pod_uid);
    }
  }
  node_.api->held_pods.set_needs(std::move(needs));
}

void PodManager::containers_changed(const kube::Uid& pod) {
  if (const auto worker = workers_.find(pod); worker != workers_.end()) worker->second.sync_soon();
}

void PodManager::runtime_changed() {
  for (auto& [uid, worker] : workers_) worker.sync_soon();
}

Task<> PodManager::reclaim_logs() {
  if (node_.api == nullptr || !node_.api->synced() || node_.on_trial) co_return;
  for (const auto& [key, pod] : node_.api->pods.objects()) {
    if (kube::is_terminal(pod->status.phase) && !pod->is_mirror())
      directories_.reclaim(pod->meta.uid);
  }
  if (directories_.is_reclaiming()) on_progress_();
  const TimePoint deadline = node_.loop.now() + 10s;
  while (directories_.is_reclaiming() && node_.loop.now() < deadline)
    co_await sleep(node_.loop, 50ms);
}

const PodWorker* PodManager::find(const kube::Uid& pod) const {
  const auto worker = workers_.find(pod);
  return worker != workers_.end() ? &worker->second : nullptr;
}

bool PodManager::has_directories() const {
  return volume_manager_.has_mounts() || !migration_.pods().empty() ||
         !list_pod_directories(node_.instance.disk_dir()).empty();
}

void PodManager::follow_manifests() {
  if (manifests_ == static_source_.manifests()) return;
  manifests_ = static_source_.manifests();
  static_pods_.clear();
  for (const auto& manifest : manifests_) {
    auto pod = std::make_shared<const kube::Pod>(static_pods::pod_on_node(*manifest, node_name_));
    static_pods_[pod->meta.uid] = {manifest, pod, static_source_.is_uncounted(*manifest)};
  }
}

void PodManager::repair_task_records() {
  if (task_store_ == nullptr || task_store_->damage().empty() || !node_.api->synced()) return;
  for (const auto& [key, pod] : node_.api->pods.objects()) {
    if (!task_store_->repair(*pod, node_.options.defaults, node_.loop.wall_time())) continue;
    node_.record_warning(
        *pod, "", "CheckpointDamaged",
        "The executor's record of the pod's task was damaged, and has been made anew");
  }
}

std::map<kube::Uid, PodSources> PodManager::gather() const {
  std::map<kube::Uid, PodSources> all;
  for (const auto& [uid, known] : static_pods_) {
    all[uid].in_manifests = known.pod;
    all[uid].uncounted = known.uncounted;
  }
  DirectoryIndex::Summaries summaries;
  const ContainerIndex::Pods& observed = node_.runtime.observed().pods();
  if (node_.api != nullptr && node_.api->synced()) {
    for (const auto& [key, pod] : node_.api->pods.objects()) {
      if (!pod->is_mirror()) {
        if (is_summary(*pod) && !observed.contains(pod->meta.uid)) {
          summaries.emplace(pod->meta.uid.str(), pod);
        } else {
          all[pod->meta.uid].in_api = pod;
        }
        continue;
      }
      const kube::Uid shown(pod->meta.annotation(kube::kMirrorAnnotation));
      const auto known = static_pods_.find(shown);
      if (known != static_pods_.end() && known->second.pod->meta.key() == key) {
        all[shown].in_api = pod;
      }
    }
  }
  if (node_.api != nullptr) {
    for (const PodPointer& pod : node_.api->checkpointed_pods())
      all[pod->meta.uid].checkpointed = pod;
  }
  if (task_store_ != nullptr) note_tasks(task_store_->records(), all);
  for (const auto& [uid, containers] : observed) all[uid].containers = containers;
  for (const kube::Uid& uid : inherited_files_) all[uid].has_files = true;
  for (const auto& [uid, worker] : workers_) {
    PodSources& sources = all[uid];
    sources.has_files = worker.has_files();
    sources.without_port = worker.task_without_port();
    sources.last = worker.desired();
    sources.finished = kube::is_terminal(worker.status().phase) && !worker.desired().stop;
  }
  for (const kube::Uid& uid : migration_.pods()) all.try_emplace(uid);
  directories_.note(summaries, all);
  for (const auto& [uid, worker] : workers_) all[uid].has_directory = worker.has_directory();
  for (auto& [uid, sources] : all) sources.uid = uid;
  mark_taken_names(all);
  mark_expired(all);
  return all;
}

std::optional<Room> PodManager::room_for(const DesiredPod& desired, const Holdings& holdings,
                                         const NodeState& node_state) const {
  const kube::Uid& uid = desired.pod->meta.uid;
  if (task_store_ != nullptr) {
    const auto task = task_store_->records().find(desired.task);
    if (task == task_store_->records().end() || !task->second.has_size()) return std::nullopt;
    return Room{task->second.size() + total_of(holdings.of(uid)), node_state.agent_capacity};
  }
  // Only a new version of the pod, or one whose resize is pending, needs the sum.
  const PodWorker* own = find(uid);
  if (own != nullptr && own->desired().pod == desired.pod && !own->resizer().state().pending) {
    return own->desired().room;
  }
  contract::CpuAndMemory others;
  for (const auto& [other, worker] : workers_) {
    if (other == uid || kube::is_terminal(worker.status().phase)) continue;
    others = others + worker.resizer().size();
  }
  // A new executor may not have met the others yet.
  const contract::CpuAndMemory capacity = node_.machine.capacity;
  return Room{own != nullptr ? shortfall(capacity, others) : contract::CpuAndMemory(), capacity};
}

// The API server of another cluster knows none of this node's pods.
bool PodManager::spares_on_trial(const PodSources& sources, const DesiredPod& desired,
                                 const NodeState& node_state) {
  const bool has_been_seen =
      sources.in_api || sources.summary || (sources.last && !sources.last->checkpointed);
  if (!node_.doubts_api_server || !node_state.api_known || node_state.shutdown_at ||
      !desired.stop || desired.is_static || has_been_seen) {
    return false;
  }
  const auto runs = [](const Container& each) { return each.state == Container::State::kRunning; };
  const auto is_wanted = [](const TaskRecord* task) { return !task->killed; };
  if (std::ranges::any_of(sources.containers, runs) &&
      std::ranges::any_of(sources.tasks, is_wanted)) {
    withhold(fmt::format("stop the pod {}, which its API server does not list",
                         desired.pod->meta.key()));
  }
  return true;
}

void PodManager::apply(const kube::Uid& uid, std::optional<DesiredPod> desired) {
  // If a pod that is being stopped is wanted again, its worker finishes the stop, and is then
  // replaced. One that came from a checkpoint never settles, so it is replaced at once.
  const PodWorker* old = find(uid);
  if (!desired || (old != nullptr && old->desired().stop && !desired->stop &&
                   (old->progress().settled || old->desired().checkpointed))) {
    if (old != nullptr && !old->has_directory()) directories_.remove(uid);
    workers_.erase(uid);
  }
  if (!desired) return;
  inherited_files_.erase(uid);
  directories_.add(uid);
  PodWorker& worker =
      workers_.try_emplace(uid, node_, volume_manager_, *desired, on_progress_).first->second;
  worker.set_desired(std::move(*desired));
  // The worker acts on a later turn of the loop, so this is on disk before any container is made.
  if (task_store_ != nullptr) task_store_->note_pod(worker.desired().task, worker.resizer().size());
}

void PodManager::admit(const DesiredPod& newcomer, Pressure pressure) {
  std::optional<Rejection> rejection;
  if (const auto excess = node_.api->held_pods.refusal_of(newcomer.pod->meta.uid)) {
    rejection = {std::string(kPodTooLarge), *excess};
  } else if (has_unchecked_affinity(*newcomer.pod)) {
    const auto node_object = node_.api->reporter.node();
    if (!node_object) return;  // Its arrival brings another sync.
    rejection = check_affinity(newcomer.pod->spec, node_object->meta);
  }
  std::list<DesiredPod> as_allocated;
  std::vector<const DesiredPod*> admitted;
  for (const auto& [uid, worker] : workers_) {
    // A pod that was deleted by force does not count. Its successor can wait for what it holds.
    const bool counts = worker.desired().api_copy || !worker.desired().stop;
    if (!counts || kube::is_terminal(worker.status().phase)) continue;
    // A resize that has not been granted takes no room.
    as_allocated.emplace_back(worker.desired()).pod = worker.resizer().pod();
    admitted.push_back(&as_allocated.back());
  }
  // A pod that ran under an earlier minion is no new load, and a rejection would cost it its data.
  const bool has_run = newcomer.pod->status.start_time.has_value();
  if (const auto refusal = refusal_under(pressure, newcomer.pod->spec);
      refusal && !rejection && !has_run) {
    rejection = Rejection{std::string(kEvicted), *refusal};
  }
  const bool has_app_armor = node_.runtime.containers().has_app_armor();
  if (const auto enforced = check_app_armor(newcomer.pod->spec, has_app_armor);
      !enforced && !rejection) {
    rejection = Rejection{"AppArmor", enforced.error().message};
  }
  if (!rejection) rejection = find_conflict(newcomer, admitted, node_.machine.capacity);
  const kube::Uid& uid = newcomer.pod->meta.uid;
  apply(uid, newcomer);
  if (rejection) workers_.at(uid).reject(rejection->reason, rejection->message);
}

DriverDemand PodManager::driver_demand() const {
  DriverDemand demand{.is_releasing = volume_manager_.keeps_drivers_busy()};
  for (const MountRecord& mount : volume_manager_.holders()) {
    const PodWorker* worker = find(mount.pod);
    const bool is_final = worker == nullptr || worker->progress().settled;
    // A driver that has a volume must not wait for itself.
    if (!volume_manager_.needs_driver(mount.pod, is_final) ||
        (worker != nullptr && csi::is_driver_pod(worker->desired().pod->spec))) {
      continue;
    }
    demand.has_users = true;
    if (worker != nullptr && worker->desired().stop) demand.has_stopping_users = true;
  }
  return demand;
}

// A worker releases its own pod's mounts. These are of pods that an earlier minion ran.
void PodManager::sync_mounts(const NodeState& node_state) {
  const bool all_known = node_state.api_known && node_state.manifests_known && !node_.on_trial;
  for (const MountRecord& mount : volume_manager_.holders()) {
    if (workers_.contains(mount.pod) || node_.runtime.in_doubt(mount.pod) ||
        !node_.runtime.observed().of(mount.pod).empty()) {
      continue;
    }
    const PodPointer pod = node_.api != nullptr
                               ? node_.api->pods.find(mount.pod_namespace + "/" + mount.pod_name)
                               : nullptr;
    const bool may_run = pod && pod->meta.uid == mount.pod && !pod->meta.deletion_time &&
                         !kube::is_terminal(pod->status.phase);
    if (all_known && !may_run) {
      volume_manager_.release(mount.pod, Removal::kEverything);
    } else if (node_state.shutdown_at) {
      volume_manager_.release(mount.pod, Removal::kMemory);
    }
  }
}

// Until every pod is known, any checkpoint may be that of a pod which has no worker yet.
void PodManager::drop_unused_inputs(const NodeState& node_state) {
  if (node_.api == nullptr) return;
  ApiInputs& inputs = node_.api->inputs;
  if (node_state.api_known || node_state.shutdown_at) inputs.config().remove_unused();
  if (!node_state.api_known) return;
  std::set<std::string> namespaces;
  for (const auto& [uid, worker] : workers_) {
    if (worker.needs_inputs()) namespaces.insert(worker.desired().pod->meta.ns);
  }
  inputs.services().keep(std::move(namespaces));
}

void PodManager::sync_mirror_pods(const NodeState& node_state) {
  if (node_.api == nullptr || !node_state.manifests_known || !node_.api->synced()) return;
  MirrorPods::StaticPods wanted;
  for (const auto& [uid, worker] : workers_) {
    const DesiredPod& desired = worker.desired();
    if (!desired.is_static || node_state.shutdown_at) continue;
    const auto known = static_pods_.find(uid);
    const bool stays = known != static_pods_.end() && !desired.stop;
    wanted[uid] = {desired.pod->meta.key(), stays ? known->second.manifest : nullptr,
                   kube::is_terminal(worker.status().phase)};
  }
  node_.api->mirrors.want(std::move(wanted), node_.api->reporter.node_uid());
}

}  // namespace minion::executor
