#include "executor/volumes/csi/kubelet_dir.h"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "common/base/files.h"
#include "common/base/log.h"
#include "common/base/paths.h"

namespace minion::executor::csi {
namespace {

// In the host's directory, a link to the storage directory of the node that has it.
constexpr const char* kOwnerLink = "/.minion";
constexpr const char* kPrivateName = "/kubelet";
constexpr std::array kDriverFolders{"plugins", "plugins_registry", "pods"};
// A kubelet leaves these whether or not it runs at the moment.
constexpr std::array kKubeletFiles{"config.yaml", "cpu_manager_state",
                                   "device-plugins/kubelet.sock", "kubeadm-flags.env", "pki"};

bool is_in_kubelet_folder(std::string_view path, std::string_view folder) {
  return is_within(path, fmt::format("{}/{}", kKubeletDir, folder));
}

}  // namespace

// Backup and monitoring agents mount the pods' folder too, but make no mounts in it.
bool is_driver_pod(const kube::PodSpec& pod) {
  return std::ranges::any_of(pod.volumes, [&](const kube::Volume& volume) {
    const auto* host = std::get_if<kube::HostPathVolume>(&volume.source);
    if (host == nullptr || !is_within(host->path, kKubeletDir)) return false;
    return is_in_kubelet_folder(host->path, "plugins") ||
           is_in_kubelet_folder(host->path, "plugins_registry") || pod.shares_mounts_in(volume);
  });
}

KubeletDir::KubeletDir(std::string hosts, std::string storage_dir)
    : hosts_(std::move(hosts)), storage_dir_(std::move(storage_dir)) {}

bool KubeletDir::may_have_drivers() const {
  if (path_exists(storage_dir_ + kPrivateName) || has_hosts()) return true;
  const auto sockets = list_directory(hosts_ + "/plugins_registry");
  return sockets && !sockets->empty() && !path_exists(hosts_ + kOwnerLink) && !has_kubelet();
}

bool KubeletDir::has_hosts() const {
  const Result<std::string> owner = real_path(hosts_ + kOwnerLink);
  return owner && owner == real_path(storage_dir_);
}

bool KubeletDir::has_kubelet() const {
  return std::ranges::any_of(kKubeletFiles,
                             [this](const char* name) { return path_exists(hosts_ + "/" + name); });
}

Result<bool> KubeletDir::claim() const {
  if (has_kubelet()) {
    give_up();
    return false;
  }
  const std::string link = hosts_ + kOwnerLink;
  if (!path_exists(link)) ::unlink(link.c_str());  // Its owner has been removed.
  if (auto made = make_directories(hosts_); !made) return fail(made.error());
  if (::symlink(storage_dir_.c_str(), link.c_str()) != 0 && errno != EEXIST) {
    return fail_errno("cannot make {}", link);
  }
  return has_hosts();
}

void KubeletDir::give_up() const {
  if (has_hosts()) ::unlink((hosts_ + kOwnerLink).c_str());
}

Result<> KubeletDir::open(bool has_mounts) {
  if (!root_.empty()) return {};
  if (auto made = make_directories(storage_dir_, 0700); !made) return made;
  const std::string own = storage_dir_ + kPrivateName;
  const Result<bool> claimed = path_exists(own) ? false : has_mounts ? true : claim();
  if (!claimed) return fail(claimed.error());
  const std::string& chosen = *claimed ? hosts_ : own;
  for (const char* folder : kDriverFolders) {
    if (auto made = make_directories(chosen + "/" + folder, 0750); !made) return made;
  }
  auto resolved = real_path(chosen);
  if (!resolved) return fail(resolved.error());
  root_ = std::move(*resolved);
  if (!*claimed) {
    log::info("{} is a kubelet's or another node's, so CSI drivers get {} in its place", hosts_,
              own);
  }
  return {};
}

// The rest of the host's directory stays in sight, such as the seccomp profiles.
std::string KubeletDir::on_host(std::string_view path) const {
  const auto holds_path = [&](const char* folder) { return is_in_kubelet_folder(path, folder); };
  if (path != kKubeletDir && std::ranges::none_of(kDriverFolders, holds_path)) {
    return std::string(path);
  }
  return root_ + std::string(path.substr(kKubeletDir.size()));
}

}  // namespace minion::executor::csi
