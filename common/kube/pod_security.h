// Who a pod's containers run as, and what they may do.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"

namespace minion::kube {

// Of seccomp or AppArmor.
struct SecurityProfile {
  enum class Type { kUnset, kRuntimeDefault, kUnconfined, kLocalhost };
  Type type = Type::kUnset;
  std::string name;  // For kLocalhost: seccomp's file on the node, or AppArmor's loaded profile.

  bool confines() const { return type == Type::kRuntimeDefault || type == Type::kLocalhost; }
};

// Who a container's first process ran as when it started.
struct ContainerUser {
  std::int64_t uid = 0;
  std::int64_t gid = 0;
  std::vector<std::int64_t> groups;  // `gid` is among them.

  bool operator==(const ContainerUser&) const = default;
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
  SecurityProfile seccomp;
  SecurityProfile app_armor;
  StringMap selinux;  // By "user", "role", "type" and "level".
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
  bool strict_groups = false;  // The image's /etc/group adds none to those.
  std::optional<std::int64_t> fs_group;
  bool trust_volume_root = false;  // fsGroupChangePolicy is OnRootMismatch.
  std::vector<Sysctl> sysctls;
  PidScope pid_scope = PidScope::kContainer;
  bool host_ipc = false;
};

class Fields;
PodSecurity decode_pod_security(Fields& spec);
SecurityContext decode_container_security(Fields& container, const PodSecurity& pod);

// Reads the annotation that appArmorProfile has replaced. The API server copies it into the field,
// but a static pod does not pass through that server.
SecurityProfile decode_app_armor_annotation(const StringMap& annotations,
                                            std::string_view container);

}  // namespace minion::kube
