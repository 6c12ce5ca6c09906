#include "common/kube/pod_spec.h"

#include "common/base/paths.h"
#include "common/kube/fields.h"
#include "common/kube/pod_scheduling.h"

namespace minion::kube {
namespace {

void decode_resources(Fields& fields, Container& container) {
  Fields resources = fields.object("resources");
  const ResourceList& limits = container.limits = decode_resource_list(resources, "limits");
  ResourceList& requests = container.requests = decode_resource_list(resources, "requests");
  if (!requests.cpu) requests.cpu = limits.cpu;
  if (!requests.memory) requests.memory = limits.memory;
  if (!requests.ephemeral_storage) requests.ephemeral_storage = limits.ephemeral_storage;
  requests.extended.insert(limits.extended.begin(), limits.extended.end());

  fields.each("resizePolicy", [&](Fields& item) {
    ResizePolicy& policy = container.resize_policy;
    const bool of_cpu = item.word("resourceName", {"cpu", "memory"}) == "cpu";
    (of_cpu ? policy.restart_for_cpu : policy.restart_for_memory) =
        item.choice<bool>("restartPolicy", {{"NotRequired", false}, {"RestartContainer", true}});
  });
}

// A pod that has limits requests what its containers do, or else its limit.
template <class T>
void default_pod_request(PodSpec& spec, std::optional<T> ResourceList::*field) {
  auto& [requests, limits] = spec.resources;
  if (requests.*field || limits == ResourceList()) return;
  bool named = false;
  const T sum = peak<T>(spec, [&](const Container& container) {
    named = named || container.requests.*field;
    return (container.requests.*field).value_or(T());
  });
  requests.*field = named ? sum : limits.*field;
}

void decode_pod_resources(Fields& fields, PodSpec& spec) {
  Fields resources = fields.object("resources");
  spec.resources = {decode_resource_list(resources, "requests"),
                    decode_resource_list(resources, "limits")};
  default_pod_request(spec, &ResourceList::cpu);
  default_pod_request(spec, &ResourceList::memory);
  spec.overhead = decode_resource_list(fields, "overhead");
}

EnvVar decode_env(Fields& fields) {
  EnvVar variable{fields["name"].string(), fields["value"].string()};
  Fields from = fields.object("valueFrom");
  from.expect_kind({"fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef"});
  if (const auto ref = decode_field_ref(from)) variable.value = *ref;
  if (const auto ref = decode_resource_ref(from)) variable.value = *ref;
  for (const auto& [key, kind] : {std::pair("configMapKeyRef", ConfigRef::Kind::kConfigMap),
                                  std::pair("secretKeyRef", ConfigRef::Kind::kSecret)}) {
    if (const JsonView ref = from.record(key, {"key", "name", "optional"})) {
      variable.value = ConfigKeyRef{decode_config_ref(kind, ref), ref["key"].string()};
    }
  }
  return variable;
}

EnvFrom decode_env_from(Fields& fields) {
  fields.expect_kind({"configMapRef", "secretRef"});
  const bool is_secret = fields.has("secretRef");
  return {fields["prefix"].string(),
          decode_config_ref(
              is_secret ? ConfigRef::Kind::kSecret : ConfigRef::Kind::kConfigMap,
              fields.record(is_secret ? "secretRef" : "configMapRef", {"name", "optional"}))};
}

PullPolicy decode_pull_policy(Fields& container) {
  const std::string_view policy =
      container.word("imagePullPolicy", {"Always", "IfNotPresent", "Never"});
  if (policy == "Never") return PullPolicy::kNever;
  if (!policy.empty()) return policy == "Always" ? PullPolicy::kAlways : PullPolicy::kIfNotPresent;
  const std::string_view image = container["image"].text();
  const bool pinned = image.substr(image.rfind('/') + 1).find(':') != std::string_view::npos;
  return pinned && !image.ends_with(":latest") ? PullPolicy::kIfNotPresent : PullPolicy::kAlways;
}

Container decode_container(Fields& fields, Container::Role role, const PodSpec& pod) {
  Container container{.name = fields["name"].string(),
                      .role = role,
                      .image = fields["image"].string(),
                      .pull_policy = decode_pull_policy(fields),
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
  decode_resources(fields, container);
  fields.each("env", [&](Fields& item) { container.env.push_back(decode_env(item)); });
  fields.each("envFrom",
              [&](Fields& item) { container.env_from.push_back(decode_env_from(item)); });
  fields.each("ports", [&](Fields& item) {
    const auto port = static_cast<int>(item["containerPort"].integer());
    const auto host_port = static_cast<int>(item["hostPort"].integer());
    item.word("protocol", {"TCP", "UDP", "SCTP"});
    container.ports.push_back({item["name"].string(), item["protocol"].string("TCP"), port,
                               pod.host_network ? port : host_port, item["hostIP"].string()});
  });
  fields.each("volumeMounts",
              [&](Fields& item) { container.mounts.push_back(decode_volume_mount(item)); });
  fields.each("volumeDevices",
              [&](Fields& item) { container.devices.push_back(decode_volume_device(item)); });
  if (const std::string_view path = fields["terminationMessagePath"].text(); !path.empty()) {
    container.termination_message_path = clean_path(fmt::format("/{}", path));
  }
  container.message_from_log = fields.choice<bool>(
      "terminationMessagePolicy", {{"File", false}, {"FallbackToLogsOnError", true}});
  container.checks = decode_checks(fields);
  container.target = fields["targetContainerName"].string();
  return container;
}

void decode_names(Fields& fields, PodSpec& spec) {
  spec.hostname = fields["hostname"].string();
  spec.hostname_override = fields["hostnameOverride"].string();
  spec.subdomain = fields["subdomain"].string();
  spec.hostname_is_fqdn = fields["setHostnameAsFQDN"].boolean();
  spec.host_aliases = fields.records("hostAliases", {"hostnames", "ip"}).map([](JsonView alias) {
    return HostAlias{alias["ip"].string(), alias["hostnames"].strings()};
  });
  spec.dns_policy = fields.choice<DnsPolicy>(
      "dnsPolicy", {{"ClusterFirst", DnsPolicy::kClusterFirst},
                    {"ClusterFirstWithHostNet", DnsPolicy::kClusterFirstWithHostNet},
                    {"Default", DnsPolicy::kDefault},
                    {"None", DnsPolicy::kNone}});
  Fields dns = fields.object("dnsConfig");
  spec.dns_config = {dns["nameservers"].strings(), dns["searches"].strings(),
                     dns.records("options", {"name", "value"}).map([](JsonView option) {
                       const std::string value = option["value"].string();
                       return option["name"].string() + (value.empty() ? "" : ":" + value);
                     })};
}

// A node reads only the required node affinity. The scheduler reads the rest.
std::optional<std::vector<NodeTerm>> decode_required_nodes(Fields affinity) {
  constexpr std::string_view kKey = "requiredDuringSchedulingIgnoredDuringExecution";
  Fields nodes = affinity.object("nodeAffinity");
  affinity.ignore_the_rest();
  nodes.ignore_the_rest();
  if (!nodes.has(kKey)) return std::nullopt;
  check_node_selector(nodes.object(kKey));
  return nodes[kKey]["nodeSelectorTerms"].map(decode_node_term);
}

bool tolerates_memory_pressure(JsonView tolerations) {
  const std::vector<JsonView> all = tolerations.items();
  return std::any_of(all.begin(), all.end(), [](JsonView each) {
    const std::string_view key = each["key"].text();
    const std::string_view effect = each["effect"].text();
    return (key.empty() || key == "node.kubernetes.io/memory-pressure") &&
           (effect.empty() || effect == "NoSchedule") && each["value"].text().empty();
  });
}

}  // namespace

bool PodSpec::uses(const Volume& volume) const {
  const auto has_it = [&](const Container& container) {
    return std::ranges::count(container.mounts, volume.name, &VolumeMount::name) > 0 ||
           std::ranges::count(container.devices, volume.name, &VolumeDevice::name) > 0;
  };
  return std::ranges::any_of(containers, has_it) ||
         std::ranges::any_of(ephemeral_containers, has_it);
}

bool PodSpec::shares_mounts_in(const Volume& volume) const {
  const auto shares = [&](const Container& container) {
    return std::ranges::any_of(container.mounts, [&](const VolumeMount& mount) {
      return mount.name == volume.name && mount.propagation == MountPropagation::kBidirectional;
    });
  };
  return std::ranges::any_of(containers, shares) ||
         std::ranges::any_of(ephemeral_containers, shares);
}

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
    spec.runtime_class = fields["runtimeClassName"].string();
    spec.priority_class = fields["priorityClassName"].string();
    spec.priority = fields["priority"].integer();
    spec.tolerates_memory_pressure = tolerates_memory_pressure(json["tolerations"]);
    spec.host_network = fields["hostNetwork"].boolean();
    spec.enable_service_links = fields["enableServiceLinks"].boolean(true);
    spec.termination_grace = decode_seconds(fields["terminationGracePeriodSeconds"].integer(30));
    if (const auto deadline = fields["activeDeadlineSeconds"].optional_integer()) {
      spec.active_deadline = decode_seconds(*deadline);
    }
    spec.restart_policy =
        fields.choice<RestartPolicy>("restartPolicy", {{"Always", RestartPolicy::kAlways},
                                                       {"OnFailure", RestartPolicy::kOnFailure},
                                                       {"Never", RestartPolicy::kNever}});
    decode_names(fields, spec);

    spec.security = decode_pod_security(fields);
    spec.pull_secrets = fields.records("imagePullSecrets", {"name"}).map([](JsonView ref) {
      return ref["name"].string();
    });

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
    decode_pod_resources(fields, spec);
    spec.readiness_gates =
        fields.records("readinessGates", {"conditionType"}).map([](JsonView gate) {
          return gate["conditionType"].string();
        });
    fields.each("volumes", [&](Fields& item) { spec.volumes.push_back(decode_volume(item)); });

    spec.node_selector = fields["nodeSelector"].string_map();
    spec.required_nodes = decode_required_nodes(fields.object("affinity"));

    fields.expect("os", Json::object({{"name", "linux"}}));
    fields.ignore({"automountServiceAccountToken", "preemptionPolicy", "schedulingGates",
                   "tolerations", "topologySpreadConstraints"});
  }
  spec.unsupported_fields = std::move(unsupported);
  return spec;
}

}  // namespace minion::kube
