// A pod's volumes, and where its containers mount them.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "common/base/time.h"
#include "common/kube/pod_refs.h"

namespace minion::kube {

// Which way later mounts beneath a volume pass between the host and the container.
enum class MountPropagation { kNone, kHostToContainer, kBidirectional };

struct VolumeMount {
  enum class RecursiveReadOnly { kDisabled, kIfPossible, kEnabled };

  std::string name;
  std::string mount_path;
  std::string spelled_path;  // As the spec has it, if that is not `mount_path`.
  bool read_only = false;
  RecursiveReadOnly recursive_read_only = RecursiveReadOnly::kDisabled;
  std::string sub_path;
  bool expand_sub_path = false;  // It is a subPathExpr.
  MountPropagation propagation = MountPropagation::kNone;

  bool wants_recursive_read_only() const {
    return read_only && recursive_read_only != RecursiveReadOnly::kDisabled;
  }
};

// Where a container finds a claim's raw block device.
struct VolumeDevice {
  std::string name;
  std::string device_path;
};

// The parts of a projected volume. A configMap, secret or downwardAPI volume is one with one part.
struct ConfigFiles {
  struct Item {
    std::string key;
    std::string path;
    std::optional<int> mode;
  };
  ConfigRef object;
  std::vector<Item> items;  // Empty for every key.
};
struct DownwardFile {
  std::string path;
  std::optional<int> mode;
  std::variant<FieldRef, ResourceRef> value;
};
struct TokenFile {
  std::string path;
  std::string audience;
  std::chrono::seconds lifetime = 1h;
};

struct ProjectedVolume {
  int default_mode = 0644;
  std::vector<std::variant<ConfigFiles, DownwardFile, TokenFile>> parts;
};
struct EmptyDirVolume {
  bool in_memory = false;
  std::optional<Bytes> size_limit;
};
struct ClaimVolume {
  std::string claim;
  bool read_only = false;
  bool ephemeral = false;  // Kubernetes makes the claim for the pod, and decode_pod() names it.
};
struct HostPathVolume {
  std::string path;
  std::string type;
};
struct NfsVolume {
  std::string server;
  std::string path;
  bool read_only = false;
};

// The source of a PersistentVolume, or one that is inline in a pod.
struct CsiVolume {
  struct SecretRef {
    std::string ns;    // Empty for the pod's.
    std::string name;  // Empty if there is none.
  };
  std::string driver;
  std::string handle;  // An inline volume has none.
  std::string fs_type;
  bool read_only = false;
  StringMap attributes;
  SecretRef stage_secret;
  SecretRef publish_secret;
  SecretRef expand_secret;
};
// It is held by pointer, since its size would otherwise be that of every volume of every pod.
using InlineCsiVolume = std::shared_ptr<const CsiVolume>;

struct Volume {
  std::string name;
  std::variant<EmptyDirVolume, HostPathVolume, ProjectedVolume, ClaimVolume, NfsVolume,
               InlineCsiVolume>
      source;
};

NfsVolume decode_nfs_volume(JsonView source);
CsiVolume decode_csi_volume(JsonView source);

class Fields;
Volume decode_volume(Fields& fields);
VolumeMount decode_volume_mount(Fields& fields);
VolumeDevice decode_volume_device(Fields& fields);

}  // namespace minion::kube
