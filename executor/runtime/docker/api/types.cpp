#include "executor/runtime/docker/api/types.h"

#include <map>

namespace minion::executor::docker::api {
namespace {

Json unless_zero(std::int64_t number) {
  return number == 0 ? Json() : Json(number);
}

std::string port_key(const PortBinding& port) {
  return fmt::format("{}/{}", port.container_port, port.protocol);
}

Json encode_exposed_ports(const std::vector<PortBinding>& ports) {
  Json exposed;
  for (const PortBinding& port : ports) exposed.set(port_key(port), Json::object());
  return exposed;
}

Json encode_port_bindings(const std::vector<PortBinding>& ports) {
  std::map<std::string, Json> grouped;
  for (const PortBinding& port : ports) {
    grouped[port_key(port)].push(
        Json::object({{"HostIp", port.host_ip}, {"HostPort", std::to_string(port.host_port)}}));
  }
  Json bindings;
  for (auto& [key, list] : grouped) bindings.set(key, std::move(list));
  return bindings;
}

// "Binds" would split a path at its colons, and would make a source that is missing.
Json encode_device(const DeviceMapping& device) {
  return Json::object({{"PathOnHost", device.source},
                       {"PathInContainer", device.target},
                       {"CgroupPermissions", device.permissions}});
}

Json encode_mount(const BindMount& mount) {
  Json json = Json::object({{"Type", "bind"},
                            {"Source", mount.source},
                            {"Target", mount.target},
                            {"ReadOnly", mount.read_only}});
  Json options;
  options.set_unless_empty("Propagation", mount.propagation);
  if (!mount.recursive) options.set("NonRecursive", true);
  // In Kubernetes the mounts beneath a read-only one stay as they are. From API 1.44, the oldest
  // that Docker 29 speaks, Docker makes them read-only too unless it is told not to.
  if (mount.read_only) options.set("ReadOnlyNonRecursive", true);
  json.set_unless_empty("BindOptions", options);
  return json;
}

// Only "Binds" can ask for a new label.
void add_mounts(Json& host, const std::vector<BindMount>& all) {
  Json mounts;
  Json binds;
  for (const BindMount& mount : all) {
    if (!mount.relabel) {
      mounts.push(encode_mount(mount));
      continue;
    }
    binds.push(fmt::format("{}:{}:Z,{},{}", mount.source, mount.target,
                           mount.read_only ? "ro" : "rw",
                           mount.propagation.empty() ? "rprivate" : mount.propagation));
  }
  host.set_unless_empty("Mounts", std::move(mounts)).set_unless_empty("Binds", std::move(binds));
}

// Docker's default driver, json-file, replaces every byte that it does not take for UTF-8.
Json encode_log_config(const CreateRequest& config) {
  if (config.log_files == 0) return {};
  const StringMap options{{"max-size", std::to_string(config.log_file_size.count)},
                          {"max-file", std::to_string(config.log_files)},
                          {"compress", "false"}};
  return Json::object({{"Type", "local"}, {"Config", options}});
}

Json encode_host_config(const CreateRequest& config) {
  // A daemon may be set to give every container an init, which would take the place of PID 1.
  Json host = encode(config.resources);
  host.set("Init", false)
      .set("Privileged", config.privileged)
      .set("ReadonlyRootfs", config.read_only_root);
  add_mounts(host, config.mounts);
  host.set_unless_empty("Runtime", config.runtime)
      .set_unless_empty("Devices", Json::array_of(config.devices, encode_device))
      .set_unless_empty("PortBindings", encode_port_bindings(config.ports))
      .set_unless_empty("NetworkMode", config.network_mode)
      .set_unless_empty("IpcMode", config.ipc_mode)
      .set_unless_empty("PidMode", config.pid_mode)
      .set_unless_empty("Sysctls", config.sysctls)
      .set_unless_empty("UTSMode", config.uts_mode)
      .set_unless_empty("CgroupnsMode", config.cgroupns_mode)
      .set_unless_empty("ShmSize", unless_zero(config.shm_size.count))
      .set_unless_empty("GroupAdd", config.groups)
      .set_unless_empty("CapAdd", config.add_capabilities)
      .set_unless_empty("CapDrop", config.drop_capabilities)
      .set_unless_empty("SecurityOpt", config.security_options)
      .set_unless_empty("CgroupParent", config.cgroup_parent)
      .set_unless_empty("OomScoreAdj", unless_zero(config.oom_score_adj))
      .set_unless_empty("LogConfig", encode_log_config(config));
  return host;
}

std::string without_slash(std::string_view name) {
  return std::string(name.substr(name.starts_with('/') ? 1 : 0));
}

}  // namespace

Json encode(const CreateRequest& config) {
  Json body = Json::object({{"Image", config.image},
                            {"OpenStdin", config.open_stdin},
                            {"StdinOnce", config.stdin_once},
                            {"Tty", config.tty},
                            {"NetworkDisabled", config.network_disabled},
                            {"StopTimeout", config.stop_timeout.count()},
                            // Kubernetes has probes of its own, and ignores an image's.
                            {"Healthcheck", Json::object({{"Test", Json::array({"NONE"})}})}});
  body.set_unless_empty("Labels", config.labels)
      .set_unless_empty("Entrypoint", config.entrypoint)
      .set_unless_empty("Cmd", config.command)
      .set_unless_empty("Env", config.env)
      .set_unless_empty("WorkingDir", config.working_dir)
      .set_unless_empty("Hostname", config.hostname)
      .set_unless_empty("User", config.user)
      .set_unless_empty("ExposedPorts", encode_exposed_ports(config.ports))
      .set("HostConfig", encode_host_config(config));
  return body;
}

Json encode(const Resources& resources) {
  Json json = Json::object();
  json.set_unless_empty("CpuShares", unless_zero(resources.cpu_shares))
      .set_unless_empty("CpuQuota", unless_zero(resources.cpu_quota.count()))
      .set_unless_empty("CpuPeriod", unless_zero(resources.cpu_period.count()))
      .set_unless_empty("Memory", unless_zero(resources.memory.count))
      .set_unless_empty("MemorySwap", unless_zero(resources.memory.count))
      .set_unless_empty("PidsLimit", unless_zero(resources.pids));
  return json;
}

Network decode_network(JsonView json) {
  return {.id = json["Id"].string(),
          .name = json["Name"].string(),
          .driver = json["Driver"].string(),
          .options = json["Options"].string_map(),
          .labels = json["Labels"].string_map(),
          .has_containers = json["Containers"].size() > 0};
}

Info decode_info(JsonView json) {
  Info info{.version = json["ServerVersion"].string(),
            .cgroup_driver = json["CgroupDriver"].string(),
            .storage_driver = json["Driver"].string(),
            .root_dir = json["DockerRootDir"].string(),
            .limits_memory = json["MemoryLimit"].boolean(),
            .limits_cpu = json["CpuCfsQuota"].boolean()};
  for (const std::string& option : json["SecurityOptions"].strings()) {
    info.has_app_armor |= option.starts_with("name=apparmor");
    info.has_selinux |= option.starts_with("name=selinux");
  }
  return info;
}

Image decode_image(JsonView json) {
  const JsonView config = json["Config"];
  return {.id = json["Id"].string(),
          .user = config["User"].string(),
          .entrypoint = config["Entrypoint"].strings(),
          .command = config["Cmd"].strings(),
          .digests = json["RepoDigests"].strings(),
          .size = Bytes(json["Size"].integer())};
}

ContainerSummary decode_summary(JsonView json) {
  ContainerSummary summary{.id = json["Id"].string(),
                           .labels = json["Labels"].string_map(),
                           .status = json["State"].string()};
  // A link adds a name of the form "/other/alias".
  for (const std::string& name : json["Names"].strings()) {
    if (name.rfind('/') == 0) summary.name = without_slash(name);
  }
  return summary;
}

ContainerDetails decode_details(JsonView json) {
  const JsonView state = json["State"];
  ContainerDetails details;
  details.id = json["Id"].string();
  details.name = without_slash(json["Name"].text());
  details.labels = json["Config"]["Labels"].string_map();
  details.running = state["Running"].boolean();
  details.status = state["Status"].string();
  details.pid = static_cast<pid_t>(state["Pid"].integer());
  details.shares_pid_namespace = !json["HostConfig"]["PidMode"].text().empty();
  details.exit_code = static_cast<int>(state["ExitCode"].integer());
  details.oom_killed = state["OOMKilled"].boolean();
  details.error = state["Error"].string();
  details.created = parse_time(json["Created"].text());
  details.started = parse_time(state["StartedAt"].text());
  details.finished = parse_time(state["FinishedAt"].text());
  details.image_id = json["Image"].string();
  details.runtime = json["HostConfig"]["Runtime"].string();
  details.network_mode = json["HostConfig"]["NetworkMode"].string();
  details.network_disabled = json["Config"]["NetworkDisabled"].boolean();
  details.network_namespace = json["NetworkSettings"]["SandboxKey"].string();
  details.upper_dir = json["GraphDriver"]["Data"]["UpperDir"].string();
  for (const JsonView mount : json["Mounts"].items()) {
    if (mount["Type"].text() == "volume") details.volumes.push_back(mount["Source"].string());
  }
  for (const auto& [name, network] : json["NetworkSettings"]["Networks"].members()) {
    if (details.ip.empty()) details.ip = network["IPAddress"].string();
  }
  return details;
}

Event decode_event(JsonView json) {
  const std::string_view action = json["Action"].text();
  return {.container_id = json["Actor"]["ID"].string(),
          .action = std::string(action.substr(0, action.find(':')))};
}

}  // namespace minion::executor::docker::api
