// A pod's volumes, and where its containers mount them.
#pragma once

#include <variant>
#include <vector>

#include "common/base/time.h"
#include "common/kube/pod_refs.h"

namespace minion::kube {

struct VolumeMount {
  enum class RecursiveReadOnly { kDisabled, kIfPossible, kEnabled };

  std::string name;
  std::string mount_path;
  std::string spelled_path;  // As the spec has it, if that is not `mount_path`.
  bool read_only = false;
  RecursiveReadOnly recursive_read_only = RecursiveReadOnly::kDisabled;
  std::string sub_path;
  bool expand_sub_path = false;  // It is a subPathExpr.
  bool follows_host = false;     // What the host mounts beneath it later is seen too.

  bool wants_recursive_read_only() const {
    return read_only && recursive_read_only != RecursiveReadOnly::kDisabled;
  }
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
};
struct HostPathVolume {
  std::string path;
  std::string type;
};

struct Volume {
  std::string name;
  std::variant<EmptyDirVolume, HostPathVolume, ProjectedVolume, ClaimVolume> source;
};

class Fields;
Volume decode_volume(Fields& fields);
VolumeMount decode_volume_mount(Fields& fields);

}  // namespace minion::kube
