// What a pod asks of its node. The rules that involve other pods or nodes are the scheduler's.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/json.h"
#include "common/base/time.h"
#include "common/base/units.h"
#include "common/kube/pod_probes.h"
#include "common/kube/pod_resources.h"
#include "common/kube/pod_security.h"
#include "common/kube/pod_volumes.h"
#include "common/kube/selector.h"

namespace minion::kube {

struct ContainerPort {
  std::string name;
  std::string protocol = "TCP";
  int container_port = 0;
  int host_port = 0;  // Zero when none is asked for.
  std::string host_ip;

  bool operator==(const ContainerPort&) const = default;
};

struct EnvVar {
  std::string name;
  std::variant<std::string, FieldRef, ResourceRef, ConfigKeyRef> value;
};
struct EnvFrom {
  std::string prefix;
  ConfigRef object;
};

enum class PullPolicy { kIfNotPresent, kAlways, kNever };

struct Container {
  enum class Role { kInit, kSidecar, kMain, kEphemeral };

  std::string name;
  Role role = Role::kMain;
  std::string image;
  PullPolicy pull_policy = PullPolicy::kIfNotPresent;
  std::vector<std::string> command;
  std::vector<std::string> args;
  std::string working_dir;
  std::vector<EnvFrom> env_from;
  std::vector<EnvVar> env;
  std::vector<ContainerPort> ports;
  ResourceList requests;
  ResourceList limits;
  ResizePolicy resize_policy;
  std::vector<VolumeMount> mounts;
  std::vector<VolumeDevice> devices;
  SecurityContext security;
  std::string termination_message_path = "/dev/termination-log";
  bool message_from_log = false;  // Used if it fails without writing a termination message.
  Checks checks;
  std::string target;  // Of an ephemeral container: the one whose processes it sees.
  bool open_stdin = false;
  bool stdin_once = false;
  bool tty = false;
};

enum class RestartPolicy { kAlways, kOnFailure, kNever };
enum class DnsPolicy { kClusterFirst, kClusterFirstWithHostNet, kDefault, kNone };

struct DnsConfig {
  std::vector<std::string> nameservers;
  std::vector<std::string> searches;
  std::vector<std::string> options;  // "ndots:5"

  bool operator==(const DnsConfig&) const = default;
};

struct HostAlias {
  std::string ip;
  std::vector<std::string> hostnames;
};

struct PodSpec {
  std::string node_name;
  std::string scheduler_name;
  std::string service_account;
  std::string runtime_class;   // Its name.
  std::string priority_class;  // Its name.
  std::int64_t priority = 0;
  bool tolerates_memory_pressure = false;
  ResourceRequirements resources;  // Of the pod as a whole. They are only CPU and memory.
  ResourceList overhead;
  std::vector<Container> containers;  // Init containers and sidecars in order, then the main ones.
  std::vector<Container> ephemeral_containers;
  std::vector<std::string> readiness_gates;
  std::vector<Volume> volumes;
  RestartPolicy restart_policy = RestartPolicy::kAlways;
  std::chrono::seconds termination_grace = 30s;
  std::optional<std::chrono::seconds> active_deadline;
  bool host_network = false;
  bool enable_service_links = true;
  std::string hostname;
  std::string hostname_override;
  std::string subdomain;
  bool hostname_is_fqdn = false;
  std::vector<HostAlias> host_aliases;
  DnsPolicy dns_policy = DnsPolicy::kClusterFirst;
  DnsConfig dns_config;
  PodSecurity security;
  std::vector<std::string> pull_secrets;
  StringMap node_selector;
  std::optional<std::vector<NodeTerm>> required_nodes;  // One of them must match.

  // The paths of the fields that are set, mean something on a node, and are not held above. A node
  // must refuse such a pod. Fields and words that a later Kubernetes adds land here by themselves.
  std::vector<std::string> unsupported_fields;

  const Container* find_container(std::string_view name) const;
  // Whether any container has the volume, as a mount or as a device. A node sets up no other.
  bool uses(const Volume& volume) const;
  // Whether any container mounts it with Bidirectional propagation.
  bool shares_mounts_in(const Volume& volume) const;
};

// The most that the containers need at once of what `amount` gives for each.
template <class T, class Amount>
T peak(const PodSpec& pod, Amount amount) {
  T staying{};  // The sidecars so far, and in the end the main containers too.
  T most{};
  for (const Container& container : pod.containers) {
    const T together = staying + amount(container);
    most = std::max(most, together);
    if (container.role != Container::Role::kInit) staying = together;
  }
  return most;
}

// Applies the defaults that the API server would, so that it reads a static pod too. The paths of
// mounts, files and profiles come out clean, and those within a container absolute.
PodSpec decode_pod_spec(JsonView json);

}  // namespace minion::kube
