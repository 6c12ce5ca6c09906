#include "common/kube/pod_spec.h"

#include "common/kube/fields.h"

namespace minion::kube {
namespace {

ResourceList decode_resource_list(Fields list) {
  ResourceList decoded;
  if (const auto cpu = decode_quantity(list["cpu"])) decoded.cpu = cpu->cpu();
  if (const auto memory = decode_quantity(list["memory"])) decoded.memory = memory->bytes();
  if (const auto disk = decode_quantity(list["ephemeral-storage"])) {
    decoded.ephemeral_storage = disk->bytes();
  }
  return decoded;
}

void decode_resources(Fields resources, Container& container) {
  const ResourceList& limits = container.limits = decode_resource_list(resources.object("limits"));
  ResourceList& requests = container.requests = decode_resource_list(resources.object("requests"));
  if (!requests.cpu) requests.cpu = limits.cpu;
  if (!requests.memory) requests.memory = limits.memory;
  if (!requests.ephemeral_storage) requests.ephemeral_storage = limits.ephemeral_storage;
  // Only eviction could enforce it.
  if (limits.ephemeral_storage) resources.refuse("limits.ephemeral-storage");
}

EnvVar decode_env(Fields& fields) {
  EnvVar variable{fields["name"].string(), fields["value"].string()};
  Fields from = fields.object("valueFrom");
  if (const JsonView ref = from["fieldRef"]) variable.value = FieldRef{ref["fieldPath"].string()};
  if (const JsonView ref = from["resourceFieldRef"]) variable.value = decode_resource_ref(ref);
  for (const auto& [key, kind] : {std::pair("configMapKeyRef", ConfigRef::Kind::kConfigMap),
                                  std::pair("secretKeyRef", ConfigRef::Kind::kSecret)}) {
    if (const JsonView ref = from[key]) {
      variable.value = ConfigKeyRef{decode_config_ref(kind, ref), ref["key"].string()};
    }
  }
  return variable;
}

EnvFrom decode_env_from(Fields& fields) {
  return {fields["prefix"].string(),
          fields.has("secretRef")
              ? decode_config_ref(ConfigRef::Kind::kSecret, fields["secretRef"])
              : decode_config_ref(ConfigRef::Kind::kConfigMap, fields["configMapRef"])};
}

PullPolicy decode_pull_policy(std::string_view policy, std::string_view image) {
  if (policy == "Never") return PullPolicy::kNever;
  if (!policy.empty()) return policy == "Always" ? PullPolicy::kAlways : PullPolicy::kIfNotPresent;
  const bool pinned = image.substr(image.rfind('/') + 1).find(':') != std::string_view::npos;
  return pinned && !image.ends_with(":latest") ? PullPolicy::kIfNotPresent : PullPolicy::kAlways;
}

Container decode_container(Fields& fields, Container::Role role, const PodSpec& pod) {
  Container container{
      .name = fields["name"].string(),
      .role = role,
      .image = fields["image"].string(),
      .pull_policy = decode_pull_policy(fields["imagePullPolicy"].text(), fields["image"].text()),
      .command = fields["command"].strings(),
      .args = fields["args"].strings(),
      .working_dir = fields["workingDir"].string(),
      .open_stdin = fields["stdin"].boolean(),
      .stdin_once = fields["stdinOnce"].boolean(),
      .tty = fields["tty"].boolean()};
  if (role == Container::Role::kInit && fields.has("restartPolicy")) {
    container.role = Container::Role::kSidecar;
    fields.expect("restartPolicy", "Always");
  }
  container.security = decode_container_security(fields, pod.security);
  decode_resources(fields.object("resources"), container);
  fields.each("env", [&](Fields& item) { container.env.push_back(decode_env(item)); });
  fields.each("envFrom",
              [&](Fields& item) { container.env_from.push_back(decode_env_from(item)); });
  fields.each("ports", [&](Fields& item) {
    const auto port = static_cast<int>(item["containerPort"].integer());
    const auto host_port = static_cast<int>(item["hostPort"].integer());
    container.ports.push_back({item["name"].string(), item["protocol"].string("TCP"), port,
                               pod.host_network ? port : host_port, item["hostIP"].string()});
  });
  fields.each("volumeMounts",
              [&](Fields& item) { container.mounts.push_back(decode_volume_mount(item)); });
  if (const std::string_view path = fields["terminationMessagePath"].text(); !path.empty()) {
    container.termination_message_path = path;
  }
  container.message_from_log = fields["terminationMessagePolicy"].text() == "FallbackToLogsOnError";
  container.checks = decode_checks(fields);
  container.target = fields["targetContainerName"].string();
  fields.ignore({"resizePolicy"});
  return container;
}

void decode_names(Fields& fields, PodSpec& spec) {
  spec.hostname = fields["hostname"].string();
  spec.subdomain = fields["subdomain"].string();
  spec.hostname_is_fqdn = fields["setHostnameAsFQDN"].boolean();
  spec.host_aliases = fields["hostAliases"].map([](JsonView alias) {
    return HostAlias{alias["ip"].string(), alias["hostnames"].strings()};
  });
  const std::string_view policy = fields["dnsPolicy"].text();
  if (policy == "ClusterFirstWithHostNet") spec.dns_policy = DnsPolicy::kClusterFirstWithHostNet;
  if (policy == "Default") spec.dns_policy = DnsPolicy::kDefault;
  if (policy == "None") spec.dns_policy = DnsPolicy::kNone;
  const JsonView dns = fields["dnsConfig"];
  spec.dns_config = {dns["nameservers"].strings(), dns["searches"].strings(),
                     dns["options"].map([](JsonView option) {
                       const std::string value = option["value"].string();
                       return option["name"].string() + (value.empty() ? "" : ":" + value);
                     })};
}

}  // namespace

const Container* PodSpec::find_container(std::string_view name) const {
  for (const auto* list : {&containers, &ephemeral_containers}) {
    for (const Container& container : *list) {
      if (container.name == name) return &container;
    }
  }
  return nullptr;
}

PodSpec decode_pod_spec(JsonView json) {
  PodSpec spec;
  std::vector<std::string> unsupported;
  {
    Fields fields(json, "spec", unsupported);
    spec.node_name = fields["nodeName"].string();
    spec.scheduler_name = fields["schedulerName"].string("default-scheduler");
    spec.service_account = fields["serviceAccountName"].string(fields["serviceAccount"].text());
    spec.host_network = fields["hostNetwork"].boolean();
    spec.enable_service_links = fields["enableServiceLinks"].boolean(true);
    spec.termination_grace = decode_seconds(fields["terminationGracePeriodSeconds"].integer(30));
    if (const auto deadline = fields["activeDeadlineSeconds"].optional_integer()) {
      spec.active_deadline = decode_seconds(*deadline);
    }
    const std::string_view policy = fields["restartPolicy"].text();
    if (policy == "OnFailure") spec.restart_policy = RestartPolicy::kOnFailure;
    if (policy == "Never") spec.restart_policy = RestartPolicy::kNever;
    decode_names(fields, spec);

    spec.security = decode_pod_security(fields);
    spec.pull_secrets =
        fields["imagePullSecrets"].map([](JsonView ref) { return ref["name"].string(); });

    fields.each("initContainers", [&](Fields& item) {
      spec.containers.push_back(decode_container(item, Container::Role::kInit, spec));
    });
    fields.each("containers", [&](Fields& item) {
      spec.containers.push_back(decode_container(item, Container::Role::kMain, spec));
    });
    fields.each("ephemeralContainers", [&](Fields& item) {
      spec.ephemeral_containers.push_back(
          decode_container(item, Container::Role::kEphemeral, spec));
    });
    spec.readiness_gates =
        fields["readinessGates"].map([](JsonView gate) { return gate["conditionType"].string(); });
    fields.each("volumes", [&](Fields& item) { spec.volumes.push_back(decode_volume(item)); });

    spec.node_selector = fields["nodeSelector"].string_map();
    const JsonView affinity = fields["affinity"]["nodeAffinity"];
    if (const JsonView required = affinity["requiredDuringSchedulingIgnoredDuringExecution"]) {
      spec.required_nodes = required["nodeSelectorTerms"].map(decode_node_term);
    }

    fields.expect("os", Json::object({{"name", "linux"}}));
    fields.ignore({"automountServiceAccountToken", "preemptionPolicy", "priority",
                   "priorityClassName", "schedulingGates", "tolerations",
                   "topologySpreadConstraints"});
  }
  spec.unsupported_fields = std::move(unsupported);
  return spec;
}

}  // namespace minion::kube
