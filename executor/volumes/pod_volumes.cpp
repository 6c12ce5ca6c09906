#include "executor/volumes/pod_volumes.h"

#include <fcntl.h>

#include <algorithm>
#include <mutex>

#include "common/base/background.h"
#include "common/base/strings.h"
#include "executor/instance/host_mounts.h"
#include "executor/instance/pod_directories.h"
#include "executor/runtime/logs/pod_logs.h"
#include "executor/volumes/empty_dir.h"
#include "executor/volumes/host_path.h"
#include "executor/volumes/mount_points.h"
#include "executor/volumes/sub_path.h"
#include "executor/volumes/termination_message_file.h"
#include "executor/volumes/volume_tree.h"

namespace minion::executor {
namespace {

// What contract::kPodOverhead leaves after the sandbox. If a pod uses it all, its
// checkpoints and watches come out of the executor's own memory.
constexpr Bytes kMostSecretBytes = mebibytes(3);

bool is_in_memory(const kube::Volume& volume) {
  const auto* empty = std::get_if<kube::EmptyDirVolume>(&volume.source);
  return empty != nullptr && empty->in_memory;
}

// A container that could write to a projected volume could plant links for us to follow.
bool is_read_only(const kube::Volume& volume) {
  const auto* claim = std::get_if<kube::ClaimVolume>(&volume.source);
  return claim != nullptr ? claim->read_only
                          : std::holds_alternative<kube::ProjectedVolume>(volume.source);
}

bool is_foreign(const kube::Volume& volume) {
  return std::holds_alternative<kube::HostPathVolume>(volume.source) ||
         std::holds_alternative<kube::ClaimVolume>(volume.source);
}

std::string mount_label(const kube::Container& container, const kube::VolumeMount& mount) {
  return fmt::format("{}.{}", container.name, &mount - container.mounts.data());
}

// A resolver on the host's loopback, such as systemd's, cannot be reached from a pod's network.
kube::DnsConfig node_resolver(const std::string& path, bool host_network) {
  const kube::DnsConfig config = parse_resolv_conf(read_file(path).value_or(""));
  const bool local = std::all_of(config.nameservers.begin(), config.nameservers.end(),
                                 [](const std::string& ip) { return ip.starts_with("127."); });
  const auto upstream = read_file("/run/systemd/resolve/resolv.conf");
  return local && !host_network && upstream ? parse_resolv_conf(*upstream) : config;
}

Result<> remove_from_disk(const std::string& pod_dir, Removal removal) {
  if (removal == Removal::kEverything) {
    remove_pod_logs(pod_dir);
    return remove_tree(pod_dir);
  }
  if (removal < Removal::kVolumes || !path_exists(pod_dir)) return {};
  const auto names = list_directory(pod_dir);
  if (!names) return fail(names.error());
  for (const std::string& name : *names) {
    if (name == kLogRecordsName) continue;
    if (auto removed = remove_tree(fmt::format("{}/{}", pod_dir, name)); !removed) return removed;
  }
  return {};
}

}  // namespace

// Cancelling does not stop work in the background, which must not go on after the tear-down.
struct PodVolumes::BackgroundState {
  std::mutex mutex;
  bool torn_down = false;
  std::map<std::string, TimePoint> projected_at;  // When each directory's files were gathered.
};

PodVolumes::PodVolumes(Loop& loop, const Instance& instance, std::string runtime_socket,
                       const kube::Uid& pod, ApiInputs* api)
    : loop_(loop),
      disk_dir_(instance.disk_dir() + "/" + pod.str()),
      memory_dir_(instance.memory_dir() + "/" + pod.str()),
      runtime_socket_(std::move(runtime_socket)),
      bounded_(instance.under_mesos()),
      api_(api),
      projector_(api),
      shared_(std::make_shared<BackgroundState>()) {}

Task<Result<>> PodVolumes::run_locked(Work work) {
  return in_background(loop_, [shared = shared_, work = std::move(work)] {
    const std::lock_guard lock(shared->mutex);
    return shared->torn_down ? fail("the pod has ended") : work();
  });
}

Task<Result<>> PodVolumes::run_in_runtime_namespace(Work work) {
  return run_locked([socket = runtime_socket_, directory = memory_dir_, work = std::move(work)] {
    return make_directories(directory, 0700).and_then([&] {
      return in_runtime_namespace(socket, work);
    });
  });
}

// The path of a claim's volume is known only once the claim has been looked up.
std::string PodVolumes::path_of(const kube::Volume& volume) const {
  if (const auto* host = std::get_if<kube::HostPathVolume>(&volume.source)) return host->path;
  if (const auto claimed = claimed_.find(volume.name); claimed != claimed_.end()) {
    return claimed->second.directory.path;
  }
  if (is_in_memory(volume)) return mount_points_of(memory_dir_) + "/" + volume.name;
  const auto* projected = std::get_if<kube::ProjectedVolume>(&volume.source);
  const bool secret = projected != nullptr && may_be_secret(*projected);
  return (secret ? memory_dir_ : disk_dir_) + "/volumes/" + volume.name;
}

Task<Result<>> PodVolumes::provide_each(PodContext context, bool all) {
  if (auto made = make_directories(disk_dir_, 0700); !made) co_return made;
  // One that fails must not hold up the others: a deleted ConfigMap would let the token expire.
  Result<> outcome;
  for (const kube::Volume& volume : context.pod->spec.volumes) {
    const bool projected = std::holds_alternative<kube::ProjectedVolume>(volume.source);
    if (!(all || projected) || !is_mounted(context.pod->spec, volume)) continue;
    Result<> done = co_await look_up_claim(context, volume);
    if (done) done = co_await provide(context, volume);
    // A new sandbox takes the files that the last one had, and a later refresh reports the failure.
    if (!done && all && projected && path_exists(path_of(volume) + "/..data")) continue;
    if (!done && outcome) {
      outcome = fail(done.error(), "MountVolume.SetUp failed for volume \"{}\" ", volume.name);
    }
    if (!outcome && all) break;
  }
  co_return outcome;
}

Task<Result<>> PodVolumes::look_up_claim(const PodContext& context, const kube::Volume& volume) {
  const auto* claim = std::get_if<kube::ClaimVolume>(&volume.source);
  if (claim == nullptr || claimed_.contains(volume.name)) co_return Result<>();
  if (api_ == nullptr) co_return fail("it needs an API server, and this node has no --kubeconfig");
  auto found = co_await api_->find_claimed_volume(context.pod, claim->claim);
  if (!found) co_return fail(found.error());
  claimed_.emplace(volume.name, std::move(*found));
  co_return Result<>();
}

Task<Result<>> PodVolumes::provide(const PodContext& context, const kube::Volume& volume) {
  if (std::holds_alternative<kube::ProjectedVolume>(volume.source)) {
    return write_projected(context, volume);
  }
  const std::string path = path_of(volume);
  const kube::PodSecurity& security = context.pod->spec.security;
  const auto group = security.fs_group;
  if (const auto* host = std::get_if<kube::HostPathVolume>(&volume.source)) {
    return run_locked([source = *host] { return prepare_host_path(source); });
  }
  if (const auto claimed = claimed_.find(volume.name); claimed != claimed_.end()) {
    return run_locked([source = claimed->second, security, read_only = is_read_only(volume)] {
      return prepare_claimed_path(source, security, read_only);
    });
  }
  if (!is_in_memory(volume))
    return run_locked([path, group] { return make_empty_dir(path, group); });
  const Bytes size = tmpfs_size(context, std::get<kube::EmptyDirVolume>(volume.source));
  return run_in_runtime_namespace([path, size, group] { return mount_tmpfs(path, size, group); });
}

Task<Result<>> PodVolumes::write_projected(const PodContext& context, const kube::Volume& volume) {
  Result<FileSet> files = co_await projector_.project(context, volume);
  if (!files) co_return fail(files.error());
  if (may_be_secret(std::get<kube::ProjectedVolume>(volume.source))) {
    Bytes total = size_of(*files);
    for (const auto& [name, size] : secret_sizes_) total += name == volume.name ? Bytes() : size;
    if (bounded_ && total > kMostSecretBytes) {
      co_return fail("the pod's secret files add up to more than {}", kMostSecretBytes);
    }
    secret_sizes_[volume.name] = size_of(*files);
    if (auto made = make_directories(memory_dir_, 0700); !made) co_return made;
  }
  // The write takes the lock, so that no subPath is opened and no mount point is made half way
  // through it.
  Work write = [shared = shared_, path = path_of(volume), contents = std::move(*files),
                gathered = loop_.now(), group = context.pod->spec.security.fs_group] {
    // Threads get the lock in no order, and older files must not replace newer ones.
    TimePoint& latest = shared->projected_at[path];
    if (gathered < latest) return Result<>();
    latest = gathered;
    return write_atomic_dir(path, contents, group);
  };
  auto writing = run_locked(std::move(write));
  co_return co_await writing;
}

Result<std::vector<std::string>> PodVolumes::write_name_files(const PodContext& context,
                                                              const ClusterDns& cluster,
                                                              const std::string& node_resolv_conf) {
  const kube::Pod& pod = *context.pod;
  const std::string node_hosts = pod.spec.host_network ? read_file("/etc/hosts").value_or("") : "";
  const ResolvConf resolver =
      resolv_conf(pod, cluster, node_resolver(node_resolv_conf, pod.spec.host_network));
  return replace_file(disk_dir_ + "/hosts", hosts_file(pod, context.pod_ip, cluster, node_hosts),
                      0644)
      .and_then([&] { return replace_file(disk_dir_ + "/resolv.conf", resolver.text, 0644); })
      .map([&] { return resolver.omissions; });
}

Task<Result<std::vector<Mount>>> PodVolumes::mounts(const PodContext& context,
                                                    const kube::Container& container, int attempt,
                                                    const StringMap& variables) {
  // As on a kubelet, a read-only root covers resolv.conf, and leaves the hosts file writable.
  const auto mounts = std::make_shared<std::vector<Mount>>();
  mounts->push_back({disk_dir_ + "/hosts", "/etc/hosts"});
  mounts->push_back(
      {disk_dir_ + "/resolv.conf", "/etc/resolv.conf", container.security.read_only_root});
  for (Mount& each : *mounts) each.relabel = true;
  for (const kube::VolumeMount& wanted : container.mounts) {
    const std::string label = mount_label(container, wanted);
    auto mount = co_await prepare_mount(context, wanted, label, variables);
    if (!mount) {
      co_return fail(mount.error(), "failed to prepare {}volumeMount \"{}\" of container \"{}\"",
                     wanted.sub_path.empty() ? "" : "subPath for ", wanted.name, container.name);
    }
    mounts->push_back(std::move(*mount));
  }

  std::set<std::string> projected;
  for (const kube::Volume& volume : context.pod->spec.volumes) {
    if (std::holds_alternative<kube::ProjectedVolume>(volume.source)) {
      projected.insert(path_of(volume));
    }
  }
  // This removes an earlier message file too, which a container can have made huge.
  Work fit_together = [mounts, projected, directory = disk_dir_, name = container.name, attempt,
                       message_path = container.termination_message_path]() -> Result<> {
    const auto message = make_message_file(directory, name, attempt);
    if (!message) return fail(message.error());
    mounts->push_back({.host_path = *message, .container_path = message_path, .relabel = true});
    *mounts = uncovered_mounts(*mounts);
    return make_nested_mount_points(*mounts, projected);
  };
  auto fitting = run_locked(std::move(fit_together));
  const Result<> fitted = co_await fitting;
  if (!fitted) co_return fail(fitted.error());
  co_return std::move(*mounts);
}

Task<Result<Mount>> PodVolumes::prepare_mount(const PodContext& context,
                                              const kube::VolumeMount& wanted, std::string label,
                                              const StringMap& variables) {
  const std::vector<kube::Volume>& volumes = context.pod->spec.volumes;
  const auto volume = std::find_if(volumes.begin(), volumes.end(),
                                   [&](const auto& other) { return other.name == wanted.name; });
  if (volume == volumes.end()) co_return fail("the pod has no such volume");
  // An ephemeral container may be the first to want the volume. A tmpfs is always provided again,
  // since it may not be visible from the executor's mount namespace.
  Result<> done = co_await look_up_claim(context, *volume);
  const std::string path = path_of(*volume);
  const Result<> present = co_await look_for(*volume);
  if (done && (is_in_memory(*volume) || !present)) done = co_await provide(context, *volume);
  if (!done) co_return fail(done.error());

  Mount mount{path, wanted.mount_path, wanted.read_only || is_read_only(*volume),
              wanted.follows_host, is_pods_own(*volume)};
  if (wanted.recursive_read_only == kube::VolumeMount::RecursiveReadOnly::kEnabled &&
      !context.has_recursive_read_only) {
    co_return fail("recursiveReadOnly needs Linux 5.12, and a minion that runs as root");
  }
  // Neither a subPath nor a volume of the pod's own has mounts beneath it.
  if (wanted.wants_recursive_read_only() && context.has_recursive_read_only &&
      wanted.sub_path.empty() && is_foreign(*volume)) {
    const auto copy = std::make_shared<std::string>();
    auto pinning = pin_read_only_tree(path, mount_points_of(memory_dir_) + "/" + label, copy);
    done = co_await pinning;
    if (!done) co_return fail(done.error());
    mount.host_path = *copy;
    co_return mount;
  }
  const auto sub_path = sub_path_of(wanted, variables);
  if (!sub_path) co_return fail(sub_path.error());
  if (sub_path->empty()) co_return mount;
  // The subPath is opened here and mounted by its descriptor. The runtime would resolve the path
  // again, when a link may have taken the place of any part of it.
  mount.host_path = mount_points_of(memory_dir_) + "/" + label;
  auto pinning = pin_sub_path(path, *sub_path, mount.host_path);
  done = co_await pinning;
  if (!done) co_return fail(done.error(), "\"{}\"", printable(*sub_path));
  co_return mount;
}

Task<Result<>> PodVolumes::look_for(const kube::Volume& volume) {
  Work look = [path = path_of(volume)] {
    return path_exists(path) ? Result<>() : fail("there is no {}", path);
  };
  // A path of the host's may be on a network file system that has stopped answering.
  if (!is_foreign(volume)) co_return look();
  auto looking = run_locked(std::move(look));
  co_return co_await looking;
}

Task<Result<>> PodVolumes::pin_sub_path(const std::string& volume, const std::string& sub_path,
                                        const std::string& point) {
  return run_in_runtime_namespace([volume, sub_path, point] {
    return open_sub_path(volume, sub_path).and_then([&](const Fd& source) {
      return mount_open_file(source, point);
    });
  });
}

Task<Result<>> PodVolumes::pin_read_only_tree(const std::string& volume, const std::string& stem,
                                              const std::shared_ptr<std::string>& copy) {
  return run_in_runtime_namespace([volume, stem, copy] {
    return open_file(volume, O_PATH)
        .and_then([&](const Fd& source) { return mount_read_only_tree(source, stem); })
        .map([&](std::string point) { *copy = std::move(point); });
  });
}

Task<Result<>> PodVolumes::unpin_read_only_trees(const kube::Container& container) {
  for (const kube::VolumeMount& mount : container.mounts) {
    if (!mount.wants_recursive_read_only() || !path_exists(mount_points_of(memory_dir_))) continue;
    const std::string stem = mount_points_of(memory_dir_) + "/" + mount_label(container, mount);
    auto removing = run_in_runtime_namespace([stem] { return unmount_read_only_tree(stem); });
    const Result<> removed = co_await removing;
    if (!removed) co_return removed;
  }
  co_return Result<>();
}

// As on a kubelet, what may be somebody else's too is never given the pod's SELinux label.
bool PodVolumes::is_pods_own(const kube::Volume& volume) const {
  const auto claimed = claimed_.find(volume.name);
  if (claimed != claimed_.end()) return claimed->second.is_local && !is_read_only(volume);
  return !std::holds_alternative<kube::HostPathVolume>(volume.source);
}

std::string PodVolumes::termination_message(std::string_view container, int attempt) const {
  return read_message_file(disk_dir_, container, attempt);
}

Task<Result<>> PodVolumes::tear_down(Removal removal) {
  projector_.forget_tokens();
  // An emptyDir can hold millions of files.
  return in_background(loop_, [shared = shared_, socket = runtime_socket_, memory = memory_dir_,
                               disk = disk_dir_, removal] {
    const std::lock_guard lock(shared->mutex);
    shared->torn_down = true;
    return release_mounts(socket, memory)
        .and_then([&] { return remove_tree(memory); })
        .and_then([&] { return remove_from_disk(disk, removal); });
  });
}

bool is_mounted(const kube::PodSpec& pod, const kube::Volume& volume) {
  for (const auto* list : {&pod.containers, &pod.ephemeral_containers}) {
    for (const kube::Container& container : *list) {
      for (const kube::VolumeMount& mount : container.mounts) {
        if (mount.name == volume.name) return true;
      }
    }
  }
  return false;
}

std::vector<kube::Uid> pods_with_files(const Instance& instance) {
  std::vector<kube::Uid> pods;
  for (const std::string& name : list_pod_directories(instance.memory_dir()))
    pods.emplace_back(name);
  return pods;
}

}  // namespace minion::executor
