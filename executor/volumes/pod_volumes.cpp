#include "executor/volumes/pod_volumes.h"

#include <fcntl.h>

#include <algorithm>

#include "common/base/strings.h"
#include "executor/instance/host_mounts.h"
#include "executor/instance/pod_directories.h"
#include "executor/runtime/logs/pod_logs.h"
#include "executor/volumes/empty_dir.h"
#include "executor/volumes/mount_points.h"
#include "executor/volumes/sub_path.h"
#include "executor/volumes/termination_message_file.h"
#include "executor/volumes/volume_tree.h"

namespace minion::executor {
namespace {

// What contract::kPodOverhead leaves after the sandbox. If a pod uses it all, its
// checkpoints and watches come out of the executor's own memory.
constexpr Bytes kMostSecretBytes = mebibytes(3);

// In the directory of a pod whose containers may have mounted something in its own volumes.
constexpr const char* kSharesMountsMark = "/shares-mounts";

Failure fail_set_up(const Error& cause, const kube::Volume& volume) {
  return fail(cause, "MountVolume.SetUp failed for volume \"{}\" ", volume.name);
}

bool is_in_memory(const kube::Volume& volume) {
  const auto* empty = std::get_if<kube::EmptyDirVolume>(&volume.source);
  return empty != nullptr && empty->in_memory;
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

PodVolumes::PodVolumes(Loop& loop, const Instance& instance, std::string runtime_socket,
                       const kube::Uid& pod, VolumeManager& manager, ApiInputs* api)
    : loop_(loop),
      pod_(pod),
      disk_dir_(instance.disk_dir() + "/" + pod.str()),
      memory_dir_(instance.memory_dir() + "/" + pod.str()),
      bounded_(instance.under_mesos()),
      manager_(manager),
      lock_(loop, std::move(runtime_socket), memory_dir_),
      projector_(api),
      external_(lock_, manager, api),
      projected_at_(std::make_shared<std::map<std::string, TimePoint>>()) {}

std::string PodVolumes::path_of(const kube::Volume& volume) const {
  if (is_external(volume)) {
    const ExternalVolumes::Found* found = external_.find(volume.name);
    return found != nullptr ? found->path : "";
  }
  if (is_in_memory(volume)) return mount_points_of(memory_dir_) + "/" + volume.name;
  const auto* projected = std::get_if<kube::ProjectedVolume>(&volume.source);
  const bool secret = projected != nullptr && may_be_secret(*projected);
  return (secret ? memory_dir_ : disk_dir_) + "/volumes/" + volume.name;
}

Task<Result<>> PodVolumes::set_up(PodContext context) {
  if (auto made = make_directories(disk_dir_, 0700); !made) co_return made;
  const kube::PodSpec& pod = context.pod->spec;
  // All mounts are begun before any is waited for.
  for (const kube::Volume& volume : pod.volumes) {
    if (!is_external(volume) || !pod.uses(volume)) continue;
    const Result<> found = co_await external_.look_up(context.pod, volume);
    if (!found) co_return fail_set_up(found.error(), volume);
  }
  for (const kube::Volume& volume : pod.volumes) {
    if (!pod.uses(volume)) continue;
    const Result<> done = co_await provide(context, volume);
    // A new sandbox takes the files that the last one had, and a later refresh reports the failure.
    const bool projected = std::holds_alternative<kube::ProjectedVolume>(volume.source);
    if (done || (projected && path_exists(path_of(volume) + "/..data"))) continue;
    co_return fail_set_up(done.error(), volume);
  }
  co_return Result<>();
}

Task<Result<>> PodVolumes::refresh(PodContext context) {
  if (auto made = make_directories(disk_dir_, 0700); !made) co_return made;
  // One that fails must not hold up the others: a deleted ConfigMap would let the token expire.
  Result<> outcome;
  for (const kube::Volume& volume : context.pod->spec.volumes) {
    if (!context.pod->spec.uses(volume)) continue;
    // A pod that is taken over needs this for its mounts, and for the checkpoints of its claims.
    if (is_external(volume)) std::ignore = co_await external_.look_up(context.pod, volume);
    if (!std::holds_alternative<kube::ProjectedVolume>(volume.source)) continue;
    const Result<> done = co_await write_projected(context, volume);
    if (!done && outcome) outcome = fail_set_up(done.error(), volume);
  }
  manager_.maintain_soon(pod_);
  co_return outcome;
}

Task<Result<>> PodVolumes::provide(const PodContext& context, const kube::Volume& volume) {
  if (is_external(volume)) return external_.set_up(context.pod, volume);
  if (std::holds_alternative<kube::ProjectedVolume>(volume.source)) {
    return write_projected(context, volume);
  }
  const std::string path = path_of(volume);
  const auto group = context.pod->spec.security.fs_group;
  if (!is_in_memory(volume))
    return lock_.run([path, group] { return make_empty_dir(path, group); });
  const Bytes size = tmpfs_size(context, std::get<kube::EmptyDirVolume>(volume.source));
  return lock_.run_in_runtime_namespace(
      [path, size, group] { return mount_tmpfs(path, size, group); });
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
  Work write = [projected_at = projected_at_, path = path_of(volume), contents = std::move(*files),
                gathered = loop_.now(), group = context.pod->spec.security.fs_group] {
    // Threads get the lock in no order, and older files must not replace newer ones.
    TimePoint& latest = (*projected_at)[path];
    if (gathered < latest) return Result<>();
    latest = gathered;
    return write_atomic_dir(path, contents, group);
  };
  auto writing = lock_.run(std::move(write));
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
  auto fitting = lock_.run(std::move(fit_together));
  const Result<> fitted = co_await fitting;
  if (!fitted) co_return fail(fitted.error());
  co_return std::move(*mounts);
}

// An ephemeral container may be the first to want the volume.
Task<Result<const kube::Volume*>> PodVolumes::make_ready(const PodContext& context,
                                                         const std::string& name, bool as_device) {
  const std::vector<kube::Volume>& volumes = context.pod->spec.volumes;
  const auto volume = std::ranges::find(volumes, name, &kube::Volume::name);
  if (volume == volumes.end()) co_return fail("the pod has no such volume");
  Result<> done;
  if (is_external(*volume)) {
    done = co_await external_.look_up(context.pod, *volume);
    if (done) done = co_await external_.check(context.pod, *volume);
  } else if (is_in_memory(*volume) || !path_exists(path_of(*volume))) {
    // A tmpfs may not be visible from the executor's mount namespace.
    done = co_await provide(context, *volume);
  }
  if (!done) co_return fail(done.error());
  const ExternalVolumes::Found* found = external_.find(name);
  if (as_device == (found != nullptr && found->is_block)) co_return &*volume;
  co_return fail("volume {} has volumeMode {}, but is specified in {}", name,
                 as_device ? "Filesystem" : "Block", as_device ? "volumeDevices" : "volumeMounts");
}

Task<Result<std::vector<Device>>> PodVolumes::devices(const PodContext& context,
                                                      const kube::Container& container) {
  std::vector<Device> devices;
  for (const kube::VolumeDevice& wanted : container.devices) {
    const auto volume = co_await make_ready(context, wanted.name, true);
    if (!volume) {
      co_return fail(volume.error(), "failed to prepare volumeDevice \"{}\" of container \"{}\"",
                     wanted.name, container.name);
    }
    const ExternalVolumes::Found& found = *external_.find(wanted.name);
    devices.push_back({found.path, wanted.device_path, found.read_only});
  }
  co_return devices;
}

Task<Result<Mount>> PodVolumes::prepare_mount(const PodContext& context,
                                              const kube::VolumeMount& wanted, std::string label,
                                              const StringMap& variables) {
  const auto ready = co_await make_ready(context, wanted.name, false);
  if (!ready) co_return fail(ready.error());
  const kube::Volume& volume = **ready;
  const std::string path = path_of(volume);
  const ExternalVolumes::Found* external = external_.find(volume.name);
  // A container that could write to a projected volume could plant links for us to follow.
  const bool read_only = external != nullptr
                             ? external->read_only
                             : std::holds_alternative<kube::ProjectedVolume>(volume.source);
  Mount mount{path, wanted.mount_path, wanted.read_only || read_only, wanted.propagation,
              external == nullptr || external->takes_selinux_label};

  Result<> done;
  const bool shares_mounts = context.pod->spec.shares_mounts_in(volume);
  if (shares_mounts && external == nullptr) done = replace_file(disk_dir_ + kSharesMountsMark, "");
  if (!done) co_return fail(done.error());
  if (wanted.recursive_read_only == kube::VolumeMount::RecursiveReadOnly::kEnabled &&
      !context.has_recursive_read_only) {
    co_return fail("recursiveReadOnly needs Linux 5.12, and a minion that runs as root");
  }
  // A subPath has no mounts beneath it, nor has a pod's own volume unless a container makes them.
  if (wanted.wants_recursive_read_only() && context.has_recursive_read_only &&
      wanted.sub_path.empty() && (external != nullptr || shares_mounts)) {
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

Task<Result<>> PodVolumes::pin_sub_path(const std::string& volume, const std::string& sub_path,
                                        const std::string& point) {
  return lock_.run_in_runtime_namespace([volume, sub_path, point] {
    return open_sub_path(volume, sub_path).and_then([&](const Fd& source) {
      return mount_open_file(source, point);
    });
  });
}

Task<Result<>> PodVolumes::pin_read_only_tree(const std::string& volume, const std::string& stem,
                                              const std::shared_ptr<std::string>& copy) {
  return lock_.run_in_runtime_namespace([volume, stem, copy] {
    return open_file(volume, O_PATH)
        .and_then([&](const Fd& source) { return mount_read_only_tree(source, stem); })
        .map([&](std::string point) { *copy = std::move(point); });
  });
}

Task<Result<>> PodVolumes::unpin_read_only_trees(const kube::Container& container) {
  for (const kube::VolumeMount& mount : container.mounts) {
    if (!mount.wants_recursive_read_only() || !path_exists(mount_points_of(memory_dir_))) continue;
    const std::string stem = mount_points_of(memory_dir_) + "/" + mount_label(container, mount);
    auto removing = lock_.run_in_runtime_namespace([stem] { return unmount_read_only_tree(stem); });
    const Result<> removed = co_await removing;
    if (!removed) co_return removed;
  }
  co_return Result<>();
}

std::string PodVolumes::termination_message(std::string_view container, int attempt) const {
  return read_message_file(disk_dir_, container, attempt);
}

Task<Result<>> PodVolumes::tear_down(Removal removal) {
  projector_.forget_tokens();
  const Work unmount = [socket = lock_.runtime_socket(), memory = memory_dir_, disk = disk_dir_] {
    const auto unmount_shared = [&] {
      return unmount_beneath(disk).and_then([&] { return unmount_beneath(memory); });
    };
    const bool shared = path_exists(disk + kSharesMountsMark);
    return (shared ? in_runtime_namespace(socket, unmount_shared) : Result<>()).and_then([&] {
      return release_mounts(socket, memory);
    });
  };
  // A subPath that is still mounted would keep its volume busy.
  if (manager_.has_mounts(pod_)) {
    const Result<> unmounted = co_await lock_.run_tear_down(unmount);
    if (!unmounted) co_return unmounted;
    manager_.release(pod_, removal);
  }
  // An emptyDir can hold millions of files.
  auto removing = lock_.run_tear_down([unmount, memory = memory_dir_, disk = disk_dir_, removal] {
    return unmount().and_then([&] { return remove_tree(memory); }).and_then([&] {
      return remove_from_disk(disk, removal);
    });
  });
  co_return co_await removing;
}

std::vector<kube::Uid> pods_with_files(const Instance& instance) {
  std::vector<kube::Uid> pods;
  for (const std::string& name : list_pod_directories(instance.memory_dir()))
    pods.emplace_back(name);
  return pods;
}

}  // namespace minion::executor
