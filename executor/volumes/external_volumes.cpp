#include "executor/volumes/external_volumes.h"

#include <sys/stat.h>

#include <cerrno>

#include "common/base/paths.h"
#include "common/base/strings.h"
#include "executor/instance/host_mounts.h"
#include "executor/node/pod_events.h"
#include "executor/volumes/host_path.h"
#include "executor/volumes/volume_tree.h"

namespace minion::executor {
namespace {

constexpr mode_t kGroupMayWrite = 0660;

// A pod may name one claim twice. It has one mount, which is read-only only if both ask for that.
bool is_only_read(const kube::PodSpec& pod, const std::string& claim_name) {
  return std::ranges::all_of(pod.volumes, [&](const kube::Volume& volume) {
    const auto* claim = std::get_if<kube::ClaimVolume>(&volume.source);
    return claim == nullptr || claim->claim != claim_name || claim->read_only;
  });
}

bool is_read_only_source(const kube::PersistentVolume& volume) {
  if (const auto* nfs = std::get_if<kube::NfsVolume>(&volume.source)) return nfs->read_only;
  const auto* csi = std::get_if<kube::CsiVolume>(&volume.source);
  return csi != nullptr && csi->read_only;
}

// Fails with ESTALE if it must be mounted again, as when the process behind a FUSE mount has died.
Result<> examine_mount(const std::string& path, MountState state) {
  const auto mount = find_mount(path);
  if (!mount) return fail(mount.error());
  struct stat info {};
  const bool answers = ::stat(path.c_str(), &info) == 0;
  if (!answers && errno != ENOTCONN && errno != ESTALE && errno != ENOENT) {
    return fail_errno("cannot examine {}", path);
  }
  if (answers && (*mount || !state.is_mount_point)) return {};
  return fail(Error{fmt::format("the mount at {} is gone or stale", path), errno_code(ESTALE)});
}

}  // namespace

bool is_external(const kube::Volume& volume) {
  return !std::holds_alternative<kube::EmptyDirVolume>(volume.source) &&
         !std::holds_alternative<kube::ProjectedVolume>(volume.source);
}

const ExternalVolumes::Found* ExternalVolumes::find(const std::string& volume) const {
  const auto found = found_.find(volume);
  return found != found_.end() ? &found->second : nullptr;
}

Task<Result<>> ExternalVolumes::look_up(PodPointer pod, const kube::Volume& volume) {
  if (found_.contains(volume.name)) co_return Result<>();
  MountRequest request{.pod = pod, .volume = {.meta = {.name = volume.name}}};
  const auto* claim = std::get_if<kube::ClaimVolume>(&volume.source);
  if (claim != nullptr) {
    if (api_ == nullptr)
      co_return fail("it needs an API server, and this node has no --kubeconfig");
    auto claimed = co_await api_->find_claimed_volume(pod, *claim);
    if (!claimed) co_return fail(claimed.error());
    request = {pod, std::move(*claimed), claim->claim, is_only_read(pod->spec, claim->claim)};
  } else if (const auto* host = std::get_if<kube::HostPathVolume>(&volume.source)) {
    request.volume.source = *host;
  } else if (const auto* nfs = std::get_if<kube::NfsVolume>(&volume.source)) {
    request.volume.source = *nfs;
  } else {
    request.volume.source = *std::get<kube::InlineCsiVolume>(volume.source);
  }
  Result<Found> found = locate(pod, std::move(request));
  if (!found) co_return fail(found.error());
  if (claim != nullptr && claim->read_only) found->read_only = true;
  found->takes_selinux_label = found->is_local && !found->read_only;
  found_.emplace(volume.name, std::move(*found));
  co_return Result<>();
}

Result<ExternalVolumes::Found> ExternalVolumes::locate(const PodPointer& pod,
                                                       MountRequest request) {
  const kube::PersistentVolume& volume = request.volume;
  request.read_only = request.read_only || is_read_only_source(volume);
  Found found{.claim = request.claim, .is_block = volume.is_block, .read_only = request.read_only};
  Result<std::string> path = volume.host_path();
  if (const auto* host = std::get_if<kube::HostPathVolume>(&volume.source)) {
    const bool is_drivers = request.claim.empty() && csi::is_driver_pod(pod->spec);
    if (is_drivers) path = manager_.path_for_driver(host->path);
    found.host_path = {path.value_or(""), host->type};
  } else if (std::holds_alternative<kube::LocalVolume>(volume.source)) {
    found.host_path = {*path, volume.is_block ? "BlockDevice" : "Directory"};
    found.is_local = true;
  } else {
    found.mount_name = volume.meta.name;
    path = manager_.want(std::move(request));
  }
  if (!path) return fail(path.error());
  found.path = std::move(*path);
  return found;
}

Task<Result<>> ExternalVolumes::set_up(PodPointer pod, const kube::Volume& volume) {
  Found& found = found_.at(volume.name);
  if (!found.host_path) {
    found.awaits_fs_group = true;
    co_return co_await check(pod, volume);
  }
  auto preparing = lock_.run(std::bind_front(prepare_host_path, *found.host_path));
  Result<> prepared = co_await report_if_slow(pod, found.path, std::move(preparing));
  if (prepared && found.is_local && !found.is_block) prepared = co_await apply_fs_group(pod, found);
  const std::string& drivers_dir = manager_.kubelet_dir();
  if (!prepared || drivers_dir.empty() || !is_within(found.path, drivers_dir) ||
      !pod->spec.shares_mounts_in(volume)) {
    co_return prepared;
  }
  auto sharing = lock_.run_in_runtime_namespace(std::bind_front(make_shared_mount, drivers_dir));
  co_return co_await sharing;
}

Task<Result<>> ExternalVolumes::check(PodPointer pod, const kube::Volume& volume) {
  Found& found = found_.at(volume.name);
  if (found.host_path) {
    auto looking = in_background(manager_.context().loop, [path = found.path] {
      return path_exists(path) ? Result<>() : fail("there is no {}", path);
    });
    const Result<> present = co_await report_if_slow(pod, found.path, std::move(looking));
    if (present) co_return present;
    co_return co_await set_up(pod, volume);
  }
  const Result<> usable = co_await set_up_mount(pod, found);
  if (usable || !usable.error().is_errno(ESTALE)) co_return usable;
  manager_.mount_again(pod->meta.uid, found.mount_name);
  found.awaits_fs_group = true;
  co_return co_await set_up_mount(pod, found);
}

// As on a kubelet, the pod starts even if the files cannot be changed.
Task<Result<>> ExternalVolumes::apply_fs_group(PodPointer pod, const Found& found) {
  const kube::PodSecurity& security = pod->spec.security;
  if (!security.fs_group || found.read_only) co_return Result<>();
  const PodLock::Work give = std::bind_front(give_to_group, found.path, *security.fs_group,
                                             kGroupMayWrite, security.trust_volume_root);
  auto giving = found.is_local ? lock_.run(give) : lock_.run_in_runtime_namespace(give);
  const Result<> given = co_await report_if_slow(pod, found.path, std::move(giving));
  if (given || !given.error().is(GroupError::kRefused)) co_return given;
  record_pod_warning(manager_.context().api, {"Pod", pod->meta}, "FSGroupNotApplied",
                     given.error().message);
  co_return Result<>();
}

// The work is not given up, since nothing can end a thread that waits for a dead server.
Task<Result<>> ExternalVolumes::report_if_slow(PodPointer pod, std::string path,
                                               Task<Result<>> work) {
  const Job reporting(manager_.context().loop, report_delay(std::move(pod), std::move(path)));
  co_return co_await work;
}

Task<> ExternalVolumes::report_delay(PodPointer pod, std::string path) {
  const MountContext& context = manager_.context();
  const std::string message = fmt::format(
      "Still waiting for the volume at {}: its file system has not answered, or has many files to "
      "give to the fsGroup",
      printable(path));
  for (Duration wait = VolumeWorker::kQuietWait;; wait = 2min) {
    co_await sleep(context.loop, wait);
    record_pod_warning(context.api, {"Pod", pod->meta}, "FailedMount", message);
  }
}

Task<Result<>> ExternalVolumes::set_up_mount(PodPointer pod, Found& found) {
  const Result<MountState> state =
      co_await manager_.wait_until_mounted(pod->meta.uid, found.mount_name);
  if (!state) co_return fail(state.error());
  // This takes no lock, so that a pod whose mount is dead can still be torn down.
  auto looking = manager_.context().on_host(std::bind_front(examine_mount, found.path, *state));
  Result<> prepared = co_await report_if_slow(pod, found.path, std::move(looking));
  if (prepared && found.awaits_fs_group && state->takes_fs_group)
    prepared = co_await apply_fs_group(pod, found);
  if (!prepared) co_return prepared;
  found.awaits_fs_group = false;
  found.takes_selinux_label = state->takes_selinux_label && !found.read_only;
  co_return prepared;
}

}  // namespace minion::executor
