#include "common/kube/pod_spec.h"

#include <algorithm>

namespace minion::kube {
namespace {

using Type = JsonView::Type;

bool is_blank(JsonView value) {
  switch (value.type()) {
    case Type::kNull: return true;
    case Type::kString: return value.text().empty();
    case Type::kArray:
    case Type::kObject: return value.size() == 0;
    default: return false;
  }
}

// An object that remembers which of its fields were read, and reports the rest when it is dropped.
class Fields {
 public:
  Fields(JsonView object, std::string path, std::vector<std::string>& unsupported)
      : object_(object), path_(std::move(path)), unsupported_(unsupported) {}
  Fields(const Fields&) = delete;
  ~Fields() {
    for (const auto& [key, value] : object_.members()) {
      if (!is_blank(value) && std::find(read_.begin(), read_.end(), key) == read_.end())
        refuse(key);
    }
  }

  bool has(std::string_view key) const { return static_cast<bool>(object_[key]); }

  JsonView operator[](std::string_view key) {
    read_.push_back(key);
    return object_[key];
  }

  Fields object(std::string_view key) {
    return {(*this)[key], fmt::format("{}.{}", path_, key), unsupported_};
  }

  template <class Visit>
  void each(std::string_view key, Visit visit) {
    int index = 0;
    for (const JsonView item : (*this)[key].items()) {
      Fields fields(item, fmt::format("{}.{}[{}]", path_, key, index++), unsupported_);
      visit(fields);
    }
  }

  // Fields that ask nothing of a node.
  void ignore(std::initializer_list<std::string_view> keys) {
    read_.insert(read_.end(), keys.begin(), keys.end());
  }

  // A field that is supported only at its default.
  void expect(std::string_view key, const Json& usual) {
    if (object_[key] == usual) read_.push_back(key);
  }

  void refuse(std::string_view key) { unsupported_.push_back(fmt::format("{}.{}", path_, key)); }

 private:
  JsonView object_;
  std::string path_;
  std::vector<std::string>& unsupported_;
  std::vector<std::string_view> read_;
};

std::optional<Quantity> decode_quantity(JsonView json) {
  if (!json) return std::nullopt;
  const auto quantity = parse_quantity(json.string(json.dump()));
  return quantity ? std::optional(*quantity) : std::nullopt;
}

std::optional<int> decode_mode(JsonView json) {
  return json ? std::optional(static_cast<int>(json.integer())) : std::nullopt;
}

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
}

ConfigRef decode_config_ref(ConfigRef::Kind kind, JsonView json) {
  return {kind, json["name"].string(json["secretName"].text()), json["optional"].boolean()};
}

ResourceRef decode_resource_ref(JsonView json) {
  ResourceRef ref{json["containerName"].string(), json["resource"].string()};
  const auto divisor = decode_quantity(json["divisor"]);
  if (divisor && divisor->thousandths > 0) ref.divisor = *divisor;
  return ref;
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

// The settings that a pod and a container both have.
void decode_identity(Fields& fields, SecurityContext& security) {
  if (const auto user = fields["runAsUser"].optional_integer()) security.run_as_user = user;
  if (const auto group = fields["runAsGroup"].optional_integer()) security.run_as_group = group;
  security.run_as_non_root = fields["runAsNonRoot"].boolean(security.run_as_non_root);
  fields.expect("seccompProfile", Json::object({{"type", "RuntimeDefault"}}));
  fields.ignore({"windowsOptions"});
}

SecurityContext decode_security(Fields fields, SecurityContext security) {
  decode_identity(fields, security);
  security.privileged = fields["privileged"].boolean();
  security.read_only_root = fields["readOnlyRootFilesystem"].boolean();
  security.allow_privilege_escalation = fields["allowPrivilegeEscalation"].boolean(true);
  security.add_capabilities = fields["capabilities"]["add"].strings();
  security.drop_capabilities = fields["capabilities"]["drop"].strings();
  fields.expect("procMount", "Default");
  return security;
}

PullPolicy decode_pull_policy(std::string_view policy, std::string_view image) {
  if (policy == "Never") return PullPolicy::kNever;
  if (!policy.empty()) return policy == "Always" ? PullPolicy::kAlways : PullPolicy::kIfNotPresent;
  const bool pinned = image.substr(image.rfind('/') + 1).find(':') != std::string_view::npos;
  return pinned && !image.ends_with(":latest") ? PullPolicy::kIfNotPresent : PullPolicy::kAlways;
}

Container decode_container(Fields& fields, Container::Role role, const PodSpec& pod,
                           const SecurityContext& pod_security) {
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
  container.security = decode_security(fields.object("securityContext"), pod_security);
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
  fields.each("volumeMounts", [&](Fields& item) {
    container.mounts.push_back(
        {item["name"].string(), item["mountPath"].string(), item["readOnly"].boolean()});
    item.expect("mountPropagation", "None");
    item.expect("recursiveReadOnly", "Disabled");
  });
  fields.expect("terminationMessagePath", "/dev/termination-log");
  fields.expect("terminationMessagePolicy", "File");
  fields.ignore({"resizePolicy"});
  return container;
}

// Reads the ways to name files that volumes and the sources of projected volumes share.
void decode_files(Fields& fields, ProjectedVolume& volume) {
  for (const auto& [key, kind] : {std::pair("configMap", ConfigRef::Kind::kConfigMap),
                                  std::pair("secret", ConfigRef::Kind::kSecret)}) {
    if (const JsonView json = fields[key]) {
      const auto items = json["items"].map([](JsonView item) {
        return ConfigFiles::Item{item["key"].string(), item["path"].string(),
                                 decode_mode(item["mode"])};
      });
      volume.parts.emplace_back(ConfigFiles{decode_config_ref(kind, json), items});
    }
  }
  for (const JsonView item : fields["downwardAPI"]["items"].items()) {
    DownwardFile file{item["path"].string(), decode_mode(item["mode"]),
                      FieldRef{item["fieldRef"]["fieldPath"].string()}};
    if (const JsonView ref = item["resourceFieldRef"]) file.value = decode_resource_ref(ref);
    volume.parts.emplace_back(std::move(file));
  }
}

Volume decode_volume(Fields& fields) {
  Volume volume{fields["name"].string()};
  if (fields.has("emptyDir")) {
    fields.object("emptyDir");
    return volume;
  }
  if (const JsonView json = fields["hostPath"]) {
    volume.source = HostPathVolume{json["path"].string(), json["type"].string()};
    return volume;
  }
  for (const std::string_view kind : {"projected", "configMap", "secret", "downwardAPI"}) {
    if (!fields.has(kind)) continue;
    ProjectedVolume projected{decode_mode(fields[kind]["defaultMode"]).value_or(0644)};
    decode_files(fields, projected);
    Fields sources = fields.object("projected");
    sources.ignore({"defaultMode"});
    sources.each("sources", [&](Fields& source) {
      decode_files(source, projected);
      if (const JsonView token = source["serviceAccountToken"]) {
        projected.parts.emplace_back(TokenFile{token["path"].string(), token["audience"].string(),
                                               token["expirationSeconds"].integer(3600) * 1s});
      }
    });
    volume.source = std::move(projected);
  }
  return volume;
}

void decode_names(Fields& fields, PodSpec& spec) {
  spec.hostname = fields["hostname"].string();
  spec.subdomain = fields["subdomain"].string();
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

// Kubernetes takes any 64-bit count of seconds, which would overflow a clock.
std::chrono::seconds decode_seconds(std::int64_t count) {
  return std::clamp<std::chrono::seconds>(count * 1s, 0s, 24h * 365 * 50);
}

}  // namespace

const Container* PodSpec::find_container(std::string_view name) const {
  const auto found =
      std::find_if(containers.begin(), containers.end(),
                   [&](const Container& container) { return container.name == name; });
  return found != containers.end() ? &*found : nullptr;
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

    SecurityContext security;
    Fields security_fields = fields.object("securityContext");
    decode_identity(security_fields, security);
    spec.supplemental_groups =
        security_fields["supplementalGroups"].map([](JsonView group) { return group.integer(); });

    fields.each("initContainers", [&](Fields& item) {
      spec.containers.push_back(decode_container(item, Container::Role::kInit, spec, security));
    });
    fields.each("containers", [&](Fields& item) {
      spec.containers.push_back(decode_container(item, Container::Role::kMain, spec, security));
    });
    fields.each("volumes", [&](Fields& item) { spec.volumes.push_back(decode_volume(item)); });

    for (const auto* key : {"hostPID", "hostIPC", "shareProcessNamespace", "setHostnameAsFQDN"}) {
      fields.expect(key, false);
    }
    fields.expect("hostUsers", true);
    fields.expect("os", Json::object({{"name", "linux"}}));
    fields.ignore({"affinity", "automountServiceAccountToken", "nodeSelector", "preemptionPolicy",
                   "priority", "priorityClassName", "schedulingGates", "tolerations",
                   "topologySpreadConstraints"});
  }
  spec.unsupported_fields = std::move(unsupported);
  return spec;
}

}  // namespace minion::kube
