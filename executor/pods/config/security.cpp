#include "executor/pods/config/security.h"

#include <algorithm>
#include <array>

#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion::executor {
namespace {

constexpr auto kSafeSysctls = std::to_array<std::string_view>({
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
});

Result<std::string> read_seccomp_profile(const std::string& root, const std::string& name) {
  const std::vector<std::string> parts = split(name, '/');
  if (name.empty() || std::count(parts.begin(), parts.end(), "..") > 0) {
    return fail("it is not beneath --seccomp-profile-root");
  }
  const auto profile = read_file(root + "/" + name, kibibytes(256)).and_then(Json::parse);
  if (!profile) return fail(profile.error());
  // A runtime may take a profile without a default action to allow every call.
  if ((*profile)["defaultAction"].text().empty()) return fail("it has no defaultAction");
  return profile->dump();
}

}  // namespace

Result<std::string> seccomp_profile(const kube::SecurityProfile& seccomp, bool confine_by_default,
                                    const std::string& profile_root) {
  using Type = kube::SecurityProfile::Type;
  if (seccomp.type != Type::kLocalhost) {
    const bool confined = seccomp.type == Type::kRuntimeDefault ||
                          (seccomp.type == Type::kUnset && confine_by_default);
    return confined ? "" : "unconfined";
  }
  auto profile = read_seccomp_profile(profile_root, seccomp.name);
  if (profile) return profile;
  return fail(profile.error(), "cannot load seccomp profile \"{}\"", printable(seccomp.name));
}

Result<> check_app_armor(const kube::PodSpec& pod, bool host_has_it) {
  const auto needs_it = [](const kube::Container& each) {
    return each.security.app_armor.confines();
  };
  if (host_has_it || std::ranges::none_of(pod.containers, needs_it)) return {};
  return fail("Cannot enforce AppArmor: AppArmor is not enabled on the host");
}

Result<> check_sysctls(const kube::PodSpec& pod) {
  for (const kube::Sysctl& sysctl : pod.security.sysctls) {
    const std::string name = printable(sysctl.name);
    if (std::find(kSafeSysctls.begin(), kSafeSysctls.end(), name) == kSafeSysctls.end()) {
      return fail("forbidden sysctl: \"{}\" not allowlisted", name);
    }
    const bool of_network = name.starts_with("net.");
    if (of_network ? pod.host_network : pod.security.host_ipc) {
      return fail("forbidden sysctl: \"{}\" not allowed with host {} enabled", name,
                  of_network ? "net" : "ipc");
    }
  }
  return {};
}

}  // namespace minion::executor
