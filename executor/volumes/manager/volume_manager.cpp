#include "executor/volumes/manager/volume_manager.h"

#include "common/base/encoding.h"
#include "common/base/race.h"
#include "executor/volumes/csi/mounter.h"
#include "executor/volumes/nfs.h"

namespace minion::executor {
namespace {

constexpr std::size_t kMostMountsOfAPod = 256;
// For how long an unmount that fails keeps an ending minion, or its drivers, waiting.
constexpr Duration kMinionsPatience = 5s;
constexpr Duration kDriversPatience = 10min;

MountRecord record_for(const MountRequest& request) {
  const kube::Meta& pod = request.pod->meta;
  MountRecord record{.pod_namespace = pod.ns,
                     .pod_name = pod.name,
                     .pod = pod.uid,
                     .name = request.volume.meta.name,
                     .is_inline = request.claim.empty(),
                     .is_block = request.volume.is_block};
  if (const auto* source = std::get_if<kube::CsiVolume>(&request.volume.source)) {
    record.driver = source->driver;
    record.handle =
        record.is_inline ? "csi-" + sha256_hex(pod.uid.str() + record.name) : source->handle;
  }
  return record;
}

// Within a pod, each name must stand for one volume, and each volume have one name.
Result<> check_fits_beside(const MountRecord& record, const MountRecord& other) {
  const bool same_name = other.name == record.name;
  const bool same_volume = other.volume_id() == record.volume_id();
  if (same_name && (!same_volume || other.is_inline != record.is_inline)) {
    return fail("the pod has an inline volume with the name of the persistentvolume \"{}\"",
                record.name);
  }
  if (same_volume && !same_name) {
    return fail("the persistentvolumes \"{}\" and \"{}\" have the same volumeHandle", other.name,
                record.name);
  }
  return {};
}

Task<Result<Mounter::Usage>> no_usage() {
  co_return Mounter::Usage();
}

}  // namespace

VolumeManager::VolumeManager(MountContext context, std::string hosts_kubelet_dir, Handlers handlers)
    : context_(std::move(context)),
      handlers_(std::move(handlers)),
      kubelet_dir_(std::move(hosts_kubelet_dir), storage_dir_of(context_.instance)),
      next_stocktaking_(context_.loop) {
  const std::vector<MountRecord> stored = read_mount_records(storage_dir_of(context_.instance));
  for (const MountRecord& record : stored) worker_for(record).adopt(record);
  if (kubelet_dir_.may_have_drivers() || !std::ranges::all_of(stored, &MountRecord::is_nfs)) {
    look_for_drivers();
  }
  // This comes before the node's first status, which would otherwise let the volumes be detached.
  take_stock();
}

Result<> VolumeManager::open_kubelet_dir() {
  if (registry_) return {};
  const bool has_csi_mounts = std::ranges::any_of(workers_, [](const auto& entry) {
    return !entry.second.mounts().empty() && !entry.second.mounts().begin()->second.record.is_nfs();
  });
  if (auto opened = kubelet_dir_.open(has_csi_mounts); !opened) return opened;
  registry_.emplace(context_.loop, kubelet_dir_, [this] { drivers_changed(); });
  if (context_.api != nullptr && !is_shutting_down_) csi_node_.emplace(*context_.api, *registry_);
  return {};
}

void VolumeManager::look_for_drivers() {
  const Result<> opened = open_kubelet_dir();
  if (!opened) log::warning("cannot look for CSI drivers: {}", opened.error().message);
}

void VolumeManager::shut_down() {
  is_shutting_down_ = true;
  csi_node_.reset();
}

void VolumeManager::give_up_kubelet_dir() const {
  if (!has_mounts()) kubelet_dir_.give_up();
}

Result<std::string> VolumeManager::path_for_driver(const std::string& host_path) {
  return open_kubelet_dir().map([&] { return kubelet_dir_.on_host(host_path); });
}

void VolumeManager::drivers_changed() {
  if (csi_node_) csi_node_->sync_soon();
  const csi::Registry::Drivers before = std::exchange(drivers_, registry_->drivers());
  for (auto& [id, worker] : workers_) {
    if (worker.mounts().empty()) continue;
    const auto driver = drivers_.find(worker.mounts().begin()->second.record.driver);
    if (driver != drivers_.end() && std::ranges::count(before, *driver) == 0) worker.retry_all();
  }
}

void VolumeManager::follow_node() {
  if (context_.api == nullptr) return;
  const NodeReporter& reporter = context_.api->reporter;
  const auto node = reporter.node();
  const std::pair seen(node ? node->meta.resource_version : "", reporter.has_reported_volumes());
  if (std::exchange(node_seen_, seen) == seen) return;
  // An earlier minion or a kubelet has published drivers, which may be gone.
  if (node && reporter.node_is_ours() && !is_shutting_down_ &&
      node->meta.annotations.contains(csi::kNodeIdAnnotation)) {
    look_for_drivers();
  }
  if (csi_node_) csi_node_->sync_soon();
  for (auto& [id, worker] : workers_) worker.retry_those_that_wait();
}

VolumeWorker& VolumeManager::worker_for(const MountRecord& record) {
  PodVolumeSet& of_pod = by_pod_[record.pod];
  auto found = workers_.find(record.volume_id());
  if (found == workers_.end()) {
    auto mounter = record.is_nfs() ? make_nfs_mounter(context_)
                                   : csi::make_mounter(context_, kubelet_dir_, registry_);
    const bool is_pods_own = record.is_inline || record.is_nfs();
    found = workers_
                .try_emplace(record.volume_id(), context_, std::move(mounter),
                             is_pods_own ? of_pod.permits : nullptr,
                             std::bind_front(&VolumeManager::step_ended, this))
                .first;
  }
  of_pod.workers[record.name] = &found->second;
  return found->second;
}

VolumeWorker* VolumeManager::find_worker(const kube::Uid& pod, const std::string& name) const {
  const auto of_pod = by_pod_.find(pod);
  if (of_pod == by_pod_.end()) return nullptr;
  const auto found = of_pod->second.workers.find(name);
  return found != of_pod->second.workers.end() ? found->second : nullptr;
}

std::vector<const VolumeWorker::PodMount*> VolumeManager::mounts_of(const kube::Uid& pod) const {
  std::vector<const PodMount*> mounts;
  if (const auto of_pod = by_pod_.find(pod); of_pod != by_pod_.end()) {
    for (const auto& [name, worker] : of_pod->second.workers) {
      mounts.push_back(&worker->mounts().at(pod));
    }
  }
  return mounts;
}

Result<std::string> VolumeManager::want(MountRequest request) {
  const MountRecord record = record_for(request);
  const std::vector<const PodMount*> others = mounts_of(record.pod);
  for (const PodMount* other : others) {
    if (auto fits = check_fits_beside(record, other->record); !fits) return fail(fits.error());
  }
  if (others.size() >= kMostMountsOfAPod && find_worker(record.pod, record.name) == nullptr) {
    return fail("a pod may have at most {} CSI and NFS volumes", kMostMountsOfAPod);
  }
  if (!record.is_nfs()) {
    if (context_.api == nullptr)
      return fail("it needs an API server, and this node has no --kubeconfig");
    if (auto opened = open_kubelet_dir(); !opened) return fail(opened.error());
  }
  VolumeWorker& worker = worker_for(record);
  worker.want(record, std::make_shared<const MountRequest>(std::move(request)));
  return worker.mounter().path_of(record);
}

Task<Result<MountState>> VolumeManager::wait_until_mounted(kube::Uid pod, std::string name) {
  for (;;) {
    const VolumeWorker* worker = find_worker(pod, name);
    if (worker == nullptr || worker->mounts().at(pod).goal != Goal::kMounted) {
      co_return fail("the pod has ended");
    }
    const PodMount& mount = worker->mounts().at(pod);
    if (mount.state) co_return *mount.state;
    if (const std::string problem = worker->problem(mount); !problem.empty()) {
      co_return fail("{}", problem);
    }
    // Time alone turns a wait into a problem.
    auto waiting = race(context_.loop, stepped_.wait(), sleep(context_.loop, 1s));
    co_await waiting;
  }
}

void VolumeManager::mount_again(const kube::Uid& pod, const std::string& name) {
  if (VolumeWorker* worker = find_worker(pod, name)) worker->mount_again(pod);
}

Task<Result<Mounter::Usage>> VolumeManager::usage(const kube::Uid& pod,
                                                  const std::string& name) const {
  const VolumeWorker* worker = find_worker(pod, name);
  if (worker == nullptr || !worker->mounts().at(pod).state) return no_usage();
  return worker->mounter().usage(worker->mounts().at(pod).record);
}

void VolumeManager::maintain_soon(const kube::Uid& pod) {
  for (const PodMount* mount : mounts_of(pod))
    find_worker(pod, mount->record.name)->maintain_soon(pod);
}

void VolumeManager::release(const kube::Uid& pod, Removal removal) {
  for (const PodMount* mount : mounts_of(pod)) {
    const MountRecord& record = mount->record;
    const bool stays = record.is_inline && !record.is_nfs() && removal < Removal::kVolumes &&
                       mount->goal != Goal::kUnmounted;
    find_worker(pod, record.name)->set_goal(pod, stays ? Goal::kKept : Goal::kUnmounted);
  }
}

std::vector<MountRecord> VolumeManager::holders() const {
  std::vector<MountRecord> records;
  for (const auto& [pod, of_pod] : by_pod_) {
    const std::vector<const PodMount*> mounts = mounts_of(pod);
    const auto held = std::ranges::find_if(
        mounts, [](const PodMount* mount) { return mount->goal != Goal::kUnmounted; });
    if (held != mounts.end()) records.push_back((*held)->record);
  }
  return records;
}

bool VolumeManager::needs_driver(const kube::Uid& pod, bool is_final) const {
  return std::ranges::any_of(mounts_of(pod), [&](const PodMount* mount) {
    return !mount->record.is_nfs() && mount->goal != Goal::kUnmounted &&
           !(is_final && mount->goal == Goal::kKept);
  });
}

bool VolumeManager::any_unmount(
    const std::function<bool(const PodMount&, Duration)>& passes) const {
  return std::ranges::any_of(workers_, [&](const auto& worker) {
    return std::ranges::any_of(worker.second.mounts(), [&](const auto& entry) {
      const PodMount& mount = entry.second;
      return mount.goal == Goal::kUnmounted && passes(mount, context_.loop.now() - mount.since);
    });
  });
}

bool VolumeManager::keeps_drivers_busy() const {
  return any_unmount([this](const PodMount& mount, Duration age) {
    const bool has_driver = drivers_.contains(mount.record.driver);
    return !mount.record.is_nfs() && age < (has_driver ? kDriversPatience : kMinionsPatience);
  });
}

bool VolumeManager::is_at_rest() const {
  const auto may_succeed = [](const PodMount& mount, Duration age) {
    return !mount.failure || age < kMinionsPatience;
  };
  if (any_unmount(may_succeed) || next_stocktaking_.pending()) return false;
  const ApiConnection* api = context_.api;
  return api == nullptr || !api->reporter.node() || api->reporter.has_reported_volumes();
}

void VolumeManager::step_ended(const MountRecord& record, bool is_news) {
  if (!workers_.at(record.volume_id()).mounts().contains(record.pod)) {
    PodVolumeSet& of_pod = by_pod_.at(record.pod);
    of_pod.workers.erase(record.name);
    if (of_pod.workers.empty()) by_pod_.erase(record.pod);
  }
  stepped_.notify_all();
  if (is_news) handlers_.pod_changed(record.pod);
  next_stocktaking_.after(0s, [this] {
    take_stock();
    handlers_.changed();
  });
}

// A volume is in use from before its node waits for its attachment until after it is unstaged.
void VolumeManager::take_stock() {
  std::erase_if(workers_, [](const auto& entry) { return entry.second.mounts().empty(); });
  VolumeNames in_use;
  for (const auto& [id, worker] : workers_) {
    const auto is_attached = [](const auto& entry) { return entry.second.record.is_attached; };
    if (std::ranges::any_of(worker.mounts(), is_attached)) in_use.insert(id);
  }
  if (context_.api != nullptr) context_.api->reporter.set_volumes_in_use(std::move(in_use));
}

}  // namespace minion::executor
