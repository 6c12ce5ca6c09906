// The directory that drivers' manifests call /var/lib/kubelet.
//
// A node takes that very directory if it can, since some drivers work in the host's own mount
// namespace. If a kubelet or another node has it, each would find the other's drivers, and remove
// the other's mounts as orphans. The node then has a private one, which its drivers' pods get in
// place of the host's.
#pragma once

#include "common/kube/pod_spec.h"

namespace minion::executor::csi {

constexpr std::string_view kKubeletDir = "/var/lib/kubelet";

// Whether the pod mounts that directory as only the parts of a CSI driver do. No I/O.
bool is_driver_pod(const kube::PodSpec& pod);

class KubeletDir {
 public:
  // `hosts` is kKubeletDir, except in tests. `storage_dir` stands for this node, and lasts as long.
  KubeletDir(std::string hosts, std::string storage_dir);

  // Whether this node may have drivers already: it has had some, or one runs outside any pod.
  bool may_have_drivers() const;

  // Chooses the directory and makes what drivers expect in it, unless that has been done.
  // `has_mounts` says that an earlier executor has left volumes in the directory that it chose.
  Result<> open(bool has_mounts);
  // Lets another node have the host's directory. This one must have no driver and no volume left.
  void give_up() const;

  // These two need open(). Neither path has a symbolic link, unless a driver has made one.
  const std::string& root() const { return root_; }
  // Where the host has what a driver knows by that path.
  std::string on_host(std::string_view path) const;

 private:
  bool has_hosts() const;
  bool has_kubelet() const;
  Result<bool> claim() const;

  std::string hosts_;
  std::string storage_dir_;
  std::string root_;
};

}  // namespace minion::executor::csi
