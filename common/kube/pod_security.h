// Who a pod's containers run as, and what they may do.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace minion::kube {

struct Seccomp {
  enum class Type { kUnset, kRuntimeDefault, kUnconfined, kLocalhost };
  Type type = Type::kUnset;
  std::string profile;  // A file on the node, for kLocalhost.
};

// A container's settings, with the pod's filled in where it has none.
struct SecurityContext {
  std::optional<std::int64_t> run_as_user;
  std::optional<std::int64_t> run_as_group;
  bool run_as_non_root = false;
  bool privileged = false;
  bool read_only_root = false;
  bool allow_privilege_escalation = true;
  std::vector<std::string> add_capabilities;
  std::vector<std::string> drop_capabilities;
  Seccomp seccomp;
};

// Whose processes a container sees.
enum class PidScope { kContainer, kPod, kHost };

struct Sysctl {
  std::string name;  // With dots.
  std::string value;
};

struct PodSecurity {
  SecurityContext inherited;  // The defaults for the pod's containers.
  std::vector<std::int64_t> supplemental_groups;
  std::optional<std::int64_t> fs_group;
  bool trust_volume_root = false;  // fsGroupChangePolicy is OnRootMismatch.
  std::vector<Sysctl> sysctls;
  PidScope pid_scope = PidScope::kContainer;
  bool host_ipc = false;
};

class Fields;
PodSecurity decode_pod_security(Fields& spec);
SecurityContext decode_container_security(Fields& container, const PodSecurity& pod);

}  // namespace minion::kube
