#include "executor/runtime/capabilities.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace minion::executor {
namespace {

constexpr std::string_view kAllCapabilities = "ALL";

constexpr auto kDefaultCapabilities = std::to_array<std::string_view>(
    {"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
     "NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"});

constexpr auto kOtherCapabilities = std::to_array<std::string_view>(
    {"AUDIT_CONTROL",   "AUDIT_READ",   "BLOCK_SUSPEND", "BPF",           "CHECKPOINT_RESTORE",
     "DAC_READ_SEARCH", "IPC_LOCK",     "IPC_OWNER",     "LEASE",         "LINUX_IMMUTABLE",
     "MAC_ADMIN",       "MAC_OVERRIDE", "NET_ADMIN",     "NET_BROADCAST", "PERFMON",
     "SYSLOG",          "SYS_ADMIN",    "SYS_BOOT",      "SYS_MODULE",    "SYS_NICE",
     "SYS_PACCT",       "SYS_PTRACE",   "SYS_RAWIO",     "SYS_RESOURCE",  "SYS_TIME",
     "SYS_TTY_CONFIG",  "WAKE_ALARM"});

template <class Names>
bool names_capability(const Names& names, std::string_view wanted) {
  return std::any_of(names.begin(), names.end(), [&](std::string_view name) {
    return name.size() == wanted.size() &&
           strncasecmp(name.data(), wanted.data(), name.size()) == 0;
  });
}

}  // namespace

Capabilities resolve_capabilities(const kube::SecurityContext& security) {
  const bool drops_all = names_capability(security.drop_capabilities, kAllCapabilities);
  const bool from_all = !drops_all && names_capability(security.add_capabilities, kAllCapabilities);
  Capabilities resolved;
  (from_all ? resolved.add : resolved.drop).emplace_back(kAllCapabilities);

  const auto decide = [&](std::string_view name, bool held_without_asking) {
    // containerd ignores a drop with the prefix too, but its intent is plain and honouring it safe.
    const bool dropped = names_capability(security.drop_capabilities, name) ||
                         names_capability(security.drop_capabilities, "CAP_" + std::string(name));
    const bool held = held_without_asking || names_capability(security.add_capabilities, name);
    if (from_all && dropped) resolved.drop.emplace_back(name);
    if (!from_all && held && !dropped) resolved.add.emplace_back(name);
  };
  for (const std::string_view name : kDefaultCapabilities) decide(name, !drops_all);
  for (const std::string_view name : kOtherCapabilities) decide(name, false);
  return resolved;
}

std::vector<std::string> unknown_capabilities(const kube::SecurityContext& security) {
  std::vector<std::string> unknown = security.add_capabilities;
  std::erase_if(unknown, [](const std::string& name) {
    return names_capability(std::array{kAllCapabilities}, name) ||
           names_capability(kDefaultCapabilities, name) ||
           names_capability(kOtherCapabilities, name);
  });
  return unknown;
}

}  // namespace minion::executor
