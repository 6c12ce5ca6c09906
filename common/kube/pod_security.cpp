#include "common/kube/pod_security.h"

#include "common/base/paths.h"
#include "common/kube/fields.h"

namespace minion::kube {
namespace {

void decode_seccomp(Fields fields, Seccomp& seccomp) {
  const std::string_view type = fields["type"].text();
  if (type == "RuntimeDefault") {
    seccomp = {Seccomp::Type::kRuntimeDefault};
  } else if (type == "Unconfined") {
    seccomp = {Seccomp::Type::kUnconfined};
  } else if (type == "Localhost") {
    seccomp = {Seccomp::Type::kLocalhost, clean_path(fields["localhostProfile"].text())};
  } else if (!type.empty()) {
    fields.refuse("type");
  }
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
  decode_seccomp(fields.object("seccompProfile"), security.seccomp);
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
  fields.expect("supplementalGroupsPolicy", "Merge");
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

}  // namespace minion::kube
