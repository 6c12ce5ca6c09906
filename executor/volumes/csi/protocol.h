// The messages of the kubelet's plugin registration, and of the Node service of CSI 1.x. No I/O.
#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/base/units.h"

namespace minion::executor::csi {

struct Request {
  std::string method;  // "/csi.v1.Node/NodeStageVolume"
  std::string message;
  std::vector<std::string> secrets;  // What the message holds that nobody else may read.
};

struct PluginInfo {
  std::string type;
  std::string name;
  std::string endpoint;  // Empty if the plugin serves on its registration socket.
  std::vector<std::string> versions;
};

struct NodeInfo {
  std::string node_id;
  std::int64_t max_volumes = 0;  // Zero for no limit.
  StringMap topology;
};

struct Capabilities {
  bool stages = false;
  bool gives_usage = false;
  bool expands = false;
  bool knows_single_node_modes = false;
  bool takes_mount_group = false;
};

struct VolumeCapability {
  enum class Mode {
    kSingleNodeWriter = 1,
    kMultiNodeReaderOnly = 3,
    kMultiNodeMultiWriter = 5,
    kSingleNodeSingleWriter = 6,
    kSingleNodeMultiWriter = 7,
  };

  Mode mode = Mode::kSingleNodeWriter;
  bool is_block = false;
  std::string fs_type;
  std::vector<std::string> mount_flags;
  std::string mount_group;
};

// What the calls about one volume are made of. Each takes the fields that it has.
struct VolumeArguments {
  std::string id;
  std::string staging_path;  // Empty for a volume that is not staged.
  std::string target_path;
  VolumeCapability capability;
  bool read_only = false;
  StringMap publish_context;
  StringMap volume_context;
  StringMap secrets;
};

struct VolumeUsage {
  struct Counts {
    std::int64_t available = 0;
    std::int64_t total = 0;
    std::int64_t used = 0;
  };
  Counts bytes;
  Counts inodes;
};

Request get_plugin_info();
Request notify_registration(const Result<>& outcome);
Request get_node_info();
Request get_capabilities();
Request stage_volume(const VolumeArguments& volume);
Request unstage_volume(const VolumeArguments& volume);
Request publish_volume(const VolumeArguments& volume);
Request unpublish_volume(const VolumeArguments& volume);
Request get_volume_stats(const VolumeArguments& volume);
Request expand_volume(const VolumeArguments& volume, Bytes size);

Result<PluginInfo> decode_plugin_info(const std::string& message);
Result<NodeInfo> decode_node_info(const std::string& message);
Result<Capabilities> decode_capabilities(const std::string& message);
Result<VolumeUsage> decode_volume_stats(const std::string& message);

// A driver may quote its request in an error, and the error goes into logs and events.
std::string without_secrets(std::string text, const Request& request);

}  // namespace minion::executor::csi
