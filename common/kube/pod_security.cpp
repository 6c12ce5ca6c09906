#include "common/kube/pod_security.h"

#include "common/kube/fields.h"

namespace minion::kube {
namespace {

// The settings that a pod and a container both have.
void decode_identity(Fields& fields, SecurityContext& security) {
  if (const auto user = fields["runAsUser"].optional_integer()) security.run_as_user = user;
  if (const auto group = fields["runAsGroup"].optional_integer()) security.run_as_group = group;
  security.run_as_non_root = fields["runAsNonRoot"].boolean(security.run_as_non_root);
  fields.expect("seccompProfile", Json::object({{"type", "RuntimeDefault"}}));
  fields.ignore({"windowsOptions"});
}

}  // namespace

PodSecurity decode_pod_security(Fields& spec) {
  for (const auto* key : {"hostPID", "hostIPC", "shareProcessNamespace"}) spec.expect(key, false);
  spec.expect("hostUsers", true);
  Fields fields = spec.object("securityContext");
  PodSecurity security;
  decode_identity(fields, security.inherited);
  security.supplemental_groups =
      fields["supplementalGroups"].map([](JsonView group) { return group.integer(); });
  return security;
}

SecurityContext decode_container_security(Fields& container, const PodSecurity& pod) {
  Fields fields = container.object("securityContext");
  SecurityContext security = pod.inherited;
  decode_identity(fields, security);
  security.privileged = fields["privileged"].boolean();
  security.read_only_root = fields["readOnlyRootFilesystem"].boolean();
  security.allow_privilege_escalation = fields["allowPrivilegeEscalation"].boolean(true);
  security.add_capabilities = fields["capabilities"]["add"].strings();
  security.drop_capabilities = fields["capabilities"]["drop"].strings();
  fields.expect("procMount", "Default");
  return security;
}

}  // namespace minion::kube
