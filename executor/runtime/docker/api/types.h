// The parts of the Docker Engine API's objects that Minion uses.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/base/time.h"
#include "common/base/units.h"

namespace minion::executor::docker::api {

struct Info {
  std::string version;        // "20.10.24"
  std::string cgroup_driver;  // "cgroupfs", "systemd" or "none"
  std::string storage_driver;
  std::string root_dir;
  bool limits_memory = false;  // Without the kernel's support Docker drops a limit silently.
  bool limits_cpu = false;
  bool has_app_armor = false;
  bool has_selinux = false;
};

struct Image {
  std::string id;
  std::string user;
  std::vector<std::string> entrypoint;
  std::vector<std::string> command;
  std::vector<std::string> digests;  // "REPOSITORY@sha256:...", for each that it was pulled from.
  Bytes size;
};

struct BindMount {
  std::string source;
  std::string target;
  bool read_only = false;
  std::string propagation;  // "rslave"
  bool recursive = true;
  bool relabel = false;  // For SELinux. Neither path may then have a colon.
};

struct DeviceMapping {
  std::string source;
  std::string target;
  std::string permissions;  // Of the device cgroup: "rwm".
};

struct PortBinding {
  int container_port = 0;
  std::string protocol;  // In lower case.
  std::string host_ip;
  int host_port = 0;
};

// Whatever is zero is left as it is.
struct Resources {
  std::int64_t cpu_shares = 0;
  std::chrono::microseconds cpu_quota{};
  std::chrono::microseconds cpu_period{};
  Bytes memory;  // With no swap on top.
  std::int64_t pids = 0;
};

// What to create. Whatever is empty or zero is left to the image or to the daemon.
struct CreateRequest {
  std::string image;
  StringMap labels;
  std::vector<std::string> entrypoint;  // Setting this drops the image's command too.
  std::vector<std::string> command;
  std::vector<std::string> env;
  std::string working_dir;
  std::vector<BindMount> mounts;
  std::vector<DeviceMapping> devices;
  bool open_stdin = false;
  bool stdin_once = false;
  bool tty = false;
  std::chrono::seconds stop_timeout = 10s;

  std::string hostname;
  std::vector<PortBinding> ports;
  std::string network_mode;
  bool network_disabled = false;
  std::string ipc_mode;
  std::string pid_mode;
  std::string uts_mode;
  std::string cgroupns_mode;
  Bytes shm_size;
  StringMap sysctls;

  std::string user;
  std::vector<std::string> groups;
  bool privileged = false;
  bool read_only_root = false;
  std::vector<std::string> add_capabilities;
  std::vector<std::string> drop_capabilities;
  std::vector<std::string> security_options;

  std::string runtime;
  std::string cgroup_parent;
  Resources resources;
  int oom_score_adj = 0;

  Bytes log_file_size;
  int log_files = 0;
};

struct ContainerSummary {
  std::string id;
  std::string name;
  StringMap labels;
  std::string status;  // "created", "running", "exited" and others.
};

struct ContainerDetails : ContainerSummary {
  bool running = false;  // Also while it is paused.
  pid_t pid = 0;
  bool shares_pid_namespace = false;
  int exit_code = 0;
  bool oom_killed = false;  // Also when the victim was not its main process.
  std::string error;        // Why it did not start.
  std::optional<WallTime> created;
  std::optional<WallTime> started;
  std::optional<WallTime> finished;
  std::string image_id;
  std::string runtime;
  std::string ip;
  std::string network_mode;
  bool network_disabled = false;
  std::string network_namespace;     // The path at which Docker keeps it, unless it is disabled.
  std::string upper_dir;             // Only the overlay2 driver gives it.
  std::vector<std::string> volumes;  // The directories of its Docker volumes.
};

struct Network {
  std::string id;
  std::string name;
  std::string driver;
  StringMap options;
  StringMap labels;
  bool has_containers = false;
};

struct Event {
  std::string container_id;
  std::string action;  // "die", or "exec_start" without the command that Docker appends.
};

Json encode(const CreateRequest& config);
Json encode(const Resources& resources);
Network decode_network(JsonView json);
Info decode_info(JsonView json);
Image decode_image(JsonView json);
ContainerSummary decode_summary(JsonView json);
ContainerDetails decode_details(JsonView json);
Event decode_event(JsonView json);

}  // namespace minion::executor::docker::api
