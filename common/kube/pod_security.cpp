#include "common/kube/pod_security.h"

#include "common/base/paths.h"
#include "common/kube/fields.h"

namespace minion::kube {
namespace {

using ProfileType = SecurityProfile::Type;

void decode_profile(Fields fields, SecurityProfile& profile) {
  const auto type =
      fields.choice<ProfileType>("type", {{"", ProfileType::kUnset},
                                          {"RuntimeDefault", ProfileType::kRuntimeDefault},
                                          {"Unconfined", ProfileType::kUnconfined},
                                          {"Localhost", ProfileType::kLocalhost}});
  if (type == ProfileType::kUnset) return;
  profile = {type, type == ProfileType::kLocalhost ? fields["localhostProfile"].string() : ""};
}

// If the first separator in a name is a slash, Kubernetes swaps the meanings of slashes and dots.
Sysctl decode_sysctl(JsonView json) {
  Sysctl sysctl{json["name"].string(), json["value"].string()};
  if (sysctl.name.find('/') < sysctl.name.find('.')) {
    for (char& letter : sysctl.name) letter = letter == '/' ? '.' : letter == '.' ? '/' : letter;
  }
  return sysctl;
}

// The settings that a pod and a container both have.
void decode_identity(Fields& fields, SecurityContext& security) {
  if (const auto user = fields["runAsUser"].optional_integer()) security.run_as_user = user;
  if (const auto group = fields["runAsGroup"].optional_integer()) security.run_as_group = group;
  security.run_as_non_root = fields["runAsNonRoot"].boolean(security.run_as_non_root);
  decode_profile(fields.object("seccompProfile"), security.seccomp);
  security.seccomp.name = clean_path(security.seccomp.name);
  decode_profile(fields.object("appArmorProfile"), security.app_armor);
  if (const JsonView label = fields.record("seLinuxOptions", {"level", "role", "type", "user"})) {
    security.selinux = label.string_map();
    std::erase_if(security.selinux, [](const auto& part) { return part.second.empty(); });
  }
  fields.ignore({"windowsOptions"});
}

}  // namespace

PodSecurity decode_pod_security(Fields& spec) {
  spec.expect("hostUsers", true);
  Fields fields = spec.object("securityContext");
  PodSecurity security;
  decode_identity(fields, security.inherited);
  security.supplemental_groups =
      fields["supplementalGroups"].map([](JsonView group) { return group.integer(); });
  security.strict_groups =
      fields.choice<bool>("supplementalGroupsPolicy", {{"Merge", false}, {"Strict", true}});
  // It chooses how the volume of a CSI driver gets its label. All others are labelled file by file.
  fields.word("seLinuxChangePolicy", {"MountOption", "Recursive"});
  security.fs_group = fields["fsGroup"].optional_integer();
  security.trust_volume_root =
      fields.choice<bool>("fsGroupChangePolicy", {{"Always", false}, {"OnRootMismatch", true}});
  security.sysctls = fields.records("sysctls", {"name", "value"}).map(decode_sysctl);
  if (spec["shareProcessNamespace"].boolean()) security.pid_scope = PidScope::kPod;
  if (spec["hostPID"].boolean()) security.pid_scope = PidScope::kHost;
  security.host_ipc = spec["hostIPC"].boolean();
  return security;
}

SecurityContext decode_container_security(Fields& container, const PodSecurity& pod) {
  Fields fields = container.object("securityContext");
  SecurityContext security = pod.inherited;
  decode_identity(fields, security);
  security.privileged = fields["privileged"].boolean();
  security.read_only_root = fields["readOnlyRootFilesystem"].boolean();
  security.allow_privilege_escalation = fields["allowPrivilegeEscalation"].boolean(true);
  const JsonView capabilities = fields.record("capabilities", {"add", "drop"});
  security.add_capabilities = capabilities["add"].strings();
  security.drop_capabilities = capabilities["drop"].strings();
  fields.expect("procMount", "Default");
  return security;
}

SecurityProfile decode_app_armor_annotation(const StringMap& annotations,
                                            std::string_view container) {
  constexpr std::string_view kLocal = "localhost/";
  const auto found =
      annotations.find(fmt::format("container.apparmor.security.beta.kubernetes.io/{}", container));
  if (found == annotations.end()) return {};
  const std::string& value = found->second;
  if (value.starts_with(kLocal)) return {ProfileType::kLocalhost, value.substr(kLocal.size())};
  if (value == "unconfined") return {ProfileType::kUnconfined};
  return {value == "runtime/default" ? ProfileType::kRuntimeDefault : ProfileType::kUnset};
}

}  // namespace minion::kube
