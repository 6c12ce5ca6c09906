#include "static-pods/rules.h"

#include <algorithm>
#include <map>

#include "common/base/strings.h"
#include "common/base/units.h"
#include "static-pods/formats.h"
#include "static-pods/limits.h"

namespace minion::static_pods {
namespace {

using Words = std::vector<std::string>;

bool has_word(const Words& words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

Quantity quantity_of(const Field& field) {
  return parse_quantity(field.text()).value_or(Quantity{});
}

bool is_extended_resource(std::string_view name) {
  return name.starts_with("hugepages-") || name.find('/') != std::string_view::npos;
}

// Values that may occur once, and where each did.
using Taken = std::map<std::string, std::string, std::less<>>;

class PodRules {
 public:
  PodRules(const Field& pod, Diagnostics& diagnostics)
      : spec_(pod["spec"]), diagnostics_(diagnostics) {}

  void check() {
    for (const Field& volume : spec_["volumes"].items()) {
      take(volumes_, volume["name"]);
    }
    for (const auto* list : {"initContainers", "containers"}) {
      for (const Field& container : spec_[list].items()) take(containers_, container["name"]);
    }
    for (const Field& container : spec_["initContainers"].items()) check_init_container(container);
    for (const Field& container : spec_["containers"].items()) check_container(container, ports_);
    for (const Field& volume : spec_["volumes"].items()) check_volume(volume);
    for (const Field& toleration : spec_["tolerations"].items()) check_toleration(toleration);
    check_resources(spec_["resources"]);
    check_profiles(spec_["securityContext"]);
    check_pod_settings();
  }

 private:
  void refuse_if(bool wrong, const Field& field, std::string_view text) {
    if (wrong) diagnostics_.error(field, std::string(text));
  }

  void take(Taken& taken, const Field& field) { take(taken, field, in_quotes(field.text())); }

  void take(Taken& taken, const Field& field, const std::string& what) {
    // The key is the whole value, since `what` may have been shortened for the message.
    const auto [first, is_new] = taken.emplace(field.value.string(what), field.path);
    if (!is_new) diagnostics_.error(field, fmt::format("{} is also {}", what, first->second));
  }

  void expect_name(const Field& field, const Taken& known, std::string_view kind) {
    if (known.contains(field.text())) return;
    Words names;
    if (diagnostics_.error_count() < kMaxProblemsPerFile) {
      for (const auto& entry : known) names.push_back(entry.first);
    }
    diagnostics_.error(field,
                       fmt::format("the pod has no {} named {}{}", kind, in_quotes(field.text()),
                                   did_you_mean(field.text(), names)));
  }

  void expect_word(const Field& field, const Words& words) {
    if (has_word(words, field.text())) return;
    diagnostics_.error(field, fmt::format("{} is not one of {}{}", in_quotes(field.text()),
                                          join(words, ", "), did_you_mean(field.text(), words)));
  }

  void expect_one(const Field& field, const Words& choices) {
    const auto is_set = [&](const std::string& key) { return static_cast<bool>(field.value[key]); };
    if (field && std::count_if(choices.begin(), choices.end(), is_set) != 1) {
      diagnostics_.error(field, "needs exactly one of " + join(choices, ", "));
    }
  }

  void check_pod_settings() {
    for (const auto* key : {"ephemeralContainers", "schedulingGates"}) {
      refuse_if(spec_.value[key].size() > 0, spec_[key], "a static pod cannot have these");
    }
    refuse_if(spec_["hostPID"].value.boolean() && spec_["shareProcessNamespace"].value.boolean(),
              spec_["shareProcessNamespace"], "cannot be true together with hostPID");
    const Field servers = spec_["dnsConfig"]["nameservers"];
    const Field searches = spec_["dnsConfig"]["searches"];
    refuse_if(spec_["dnsPolicy"].text() == "None" && !servers, spec_["dnsPolicy"],
              "None needs dnsConfig.nameservers");
    refuse_if(servers.value.size() > 3, servers, "may have 3 addresses at most");
    refuse_if(searches.value.size() > 32, searches, "may have 32 domains at most");
    Taken sysctls;
    for (const Field& sysctl : spec_["securityContext"]["sysctls"].items()) {
      take(sysctls, sysctl["name"]);
    }
    if (!spec_["nodeName"].text().empty()) {
      diagnostics_.warning(spec_["nodeName"],
                           "has no effect: each node that reads a static pod runs it");
    }
  }

  void check_toleration(const Field& toleration) {
    const bool any_value = toleration["operator"].text() == "Exists";
    refuse_if(!toleration["key"] && !any_value, toleration["operator"],
              "must be Exists when there is no key");
    refuse_if(any_value && toleration["value"], toleration["value"],
              "must be empty when the operator is Exists");
    refuse_if(toleration["tolerationSeconds"] && toleration["effect"].text() != "NoExecute",
              toleration["tolerationSeconds"], "needs the effect NoExecute");
  }

  void check_init_container(const Field& container) {
    Taken own_ports;  // Init containers run one at a time.
    check_container(container, own_ports);
    if (container["restartPolicy"].text() == "Always") return;
    for (const auto* key : {"lifecycle", "livenessProbe", "readinessProbe", "startupProbe"}) {
      if (container[key]) {
        diagnostics_.error(container[key],
                           "an init container needs restartPolicy: Always for this");
      }
    }
  }

  void check_container(const Field& container, Taken& host_ports) {
    check_ports(container["ports"], host_ports);
    check_mounts(container);
    check_resources(container["resources"]);
    check_actions(container);
    for (const Field& variable : container["env"].items()) check_variable(variable);
    for (const Field& source : container["envFrom"].items()) {
      expect_one(source, {"configMapRef", "secretRef"});
    }
    const Field security = container["securityContext"];
    check_profiles(security);
    const Field escalation = security["allowPrivilegeEscalation"];
    refuse_if(!escalation.value.boolean(true) &&
                  (security["privileged"].value.boolean() ||
                   has_word(security["capabilities"]["add"].value.strings(), "CAP_SYS_ADMIN")),
              escalation, "cannot be false in a container that is privileged or has CAP_SYS_ADMIN");
  }

  void check_profiles(const Field& security) {
    for (const Field& profile : {security["seccompProfile"], security["appArmorProfile"]}) {
      refuse_if((profile["type"].text() == "Localhost") == !profile["localhostProfile"],
                profile["localhostProfile"], "goes with the type Localhost, and with no other");
    }
  }

  void check_ports(const Field& ports, Taken& host_ports) {
    const bool host_network = spec_["hostNetwork"].value.boolean();
    Taken names;
    for (const Field& port : ports.items()) {
      if (port["name"]) take(names, port["name"]);
      const Field inside = port["containerPort"];
      const bool given = port["hostPort"].value.integer() != 0;
      if (!given && !host_network) continue;
      const Field outside = given ? port["hostPort"] : inside;
      refuse_if(host_network && outside.value != inside.value, outside,
                "must equal containerPort when hostNetwork is true");
      const std::string address = port["hostIP"] ? port["hostIP"].value.string() + ":" : "";
      take(host_ports, outside,
           fmt::format("the host port {}{}/{}", address, outside.value.integer(),
                       port["protocol"].value.string("TCP")));
    }
  }

  void check_mounts(const Field& container) {
    Taken paths;
    for (const Field& mount : container["volumeMounts"].items()) {
      expect_name(mount["name"], volumes_, "volume");
      take(paths, mount["mountPath"]);
      refuse_if(mount["subPath"] && mount["subPathExpr"], mount["subPathExpr"],
                "cannot be set together with subPath");
      refuse_if(mount["mountPropagation"].text() == "Bidirectional" &&
                    !container["securityContext"]["privileged"].value.boolean(),
                mount["mountPropagation"], "Bidirectional needs a privileged container");
      refuse_if(mount["recursiveReadOnly"].value.string("Disabled") != "Disabled" &&
                    !mount["readOnly"].value.boolean(),
                mount["recursiveReadOnly"], "needs readOnly: true");
    }
    for (const Field& device : container["volumeDevices"].items()) {
      diagnostics_.error(device, "needs a volume claim, which a static pod cannot have");
    }
  }

  void check_resource(const Field& amount, std::string_view name) {
    const Words standard = {"cpu", "memory", "ephemeral-storage"};
    const bool extended = is_extended_resource(name);
    if (extended ? format_error("qualifiedName", name).has_value() : !has_word(standard, name)) {
      diagnostics_.error(amount, "unknown resource" + did_you_mean(name, standard));
    }
    refuse_if(extended && quantity_of(amount).thousandths % 1000 != 0, amount,
              "must be a whole number");
    if (name == "memory" && amount.text().ends_with('m') &&
        quantity_of(amount).bytes() < mebibytes(1)) {
      diagnostics_.warning(amount,
                           fmt::format("{0}m is thousandths of a byte (did you mean {0}Mi?)",
                                       amount.text().substr(0, amount.text().size() - 1)));
    }
  }

  void check_resources(const Field& resources) {
    const Field limits = resources["limits"];
    const Field requests = resources["requests"];
    for (const auto& entry : limits.value.members()) {
      check_resource(limits[entry.first], entry.first);
    }
    for (const auto& entry : requests.value.members()) {
      const Field request = requests[entry.first];
      const Field limit = limits[entry.first];
      check_resource(request, entry.first);
      const Quantity asked = quantity_of(request);
      const Quantity allowed = quantity_of(limit);
      if (is_extended_resource(entry.first)) {
        refuse_if(!limit || asked != allowed, request, "needs a limit of the same amount");
      } else if (limit &&
                 (asked.units > allowed.units || asked.thousandths > allowed.thousandths)) {
        diagnostics_.error(
            request, fmt::format("{} is above the limit of {}", request.text(), limit.text()));
      }
    }
  }

  void check_actions(const Field& container) {
    for (const std::string_view key : {"livenessProbe", "readinessProbe", "startupProbe"}) {
      const Field probe = container[key];
      expect_one(probe, {"exec", "httpGet", "tcpSocket", "grpc"});
      const Field threshold = probe["successThreshold"];
      const Field grace = probe["terminationGracePeriodSeconds"];
      const bool kills = key != "readinessProbe";
      refuse_if(kills && threshold.value.integer() > 1, threshold, "must be 1 in this probe");
      refuse_if(!kills && grace, grace, "cannot be set in a readiness probe");
    }
    for (const auto* key : {"postStart", "preStop"}) {
      expect_one(container["lifecycle"][key], {"exec", "httpGet", "tcpSocket", "sleep"});
      const Field sleep = container["lifecycle"][key]["sleep"]["seconds"];
      refuse_if(
          sleep && sleep.value.integer() > spec_["terminationGracePeriodSeconds"].value.integer(30),
          sleep, "must not be longer than terminationGracePeriodSeconds");
    }
  }

  void check_variable(const Field& variable) {
    const Field source = variable["valueFrom"];
    refuse_if(source && !variable["value"].text().empty(), source,
              "cannot be set together with value");
    expect_one(source, {"fieldRef", "resourceFieldRef", "fileKeyRef"});
    check_field_ref(source["fieldRef"],
                    {"metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName",
                     "spec.serviceAccountName", "status.hostIP", "status.hostIPs", "status.podIP",
                     "status.podIPs"});
    check_resource_ref(source["resourceFieldRef"]);
    if (source["fileKeyRef"]) expect_name(source["fileKeyRef"]["volumeName"], volumes_, "volume");
  }

  void check_field_ref(const Field& reference, const Words& paths) {
    if (!reference) return;
    if (!reference["apiVersion"].text().empty()) expect_word(reference["apiVersion"], {"v1"});
    const Field path = reference["fieldPath"];
    for (const std::string_view start : {"metadata.labels['", "metadata.annotations['"}) {
      if (!path.text().starts_with(start) || !path.text().ends_with("']")) continue;
      const auto key = path.text().substr(start.size(), path.text().size() - start.size() - 2);
      if (auto fault = format_error("qualifiedName", to_lower(key)))
        diagnostics_.error(path, *fault);
      return;
    }
    expect_word(path, paths);
  }

  void check_resource_ref(const Field& reference) {
    if (!reference) return;
    const Field resource = reference["resource"];
    if (resource.text().find(".hugepages-") == std::string_view::npos) {
      expect_word(resource, {"limits.cpu", "limits.memory", "limits.ephemeral-storage",
                             "requests.cpu", "requests.memory", "requests.ephemeral-storage"});
    }
    if (const Field name = reference["containerName"]; !name.text().empty()) {
      expect_name(name, containers_, "container");
    }
    const Words divisors = resource.text().ends_with(".cpu")
                               ? Words{"1m", "1"}
                               : split("1 1k 1M 1G 1T 1P 1E 1Ki 1Mi 1Gi 1Ti 1Pi 1Ei", ' ');
    const Quantity divisor = quantity_of(reference["divisor"]);
    const auto is_same = [&](const std::string& text) { return parse_quantity(text) == divisor; };
    if (divisor != Quantity{} && std::none_of(divisors.begin(), divisors.end(), is_same)) {
      expect_word(reference["divisor"], divisors);
    }
  }

  void check_volume(const Field& volume) {
    // With its name alone, a volume is an emptyDir.
    refuse_if(volume.value.size() > 2, volume, "has more than one type of volume");
    for (const Field& file : volume["downwardAPI"]["items"].items()) check_downward_file(file);
    Taken paths;
    for (const Field& source : volume["projected"]["sources"].items()) {
      for (const Field& file : source["downwardAPI"]["items"].items()) {
        check_downward_file(file);
        take(paths, file["path"]);
      }
    }
  }

  void check_downward_file(const Field& file) {
    expect_one(file, {"fieldRef", "resourceFieldRef"});
    check_field_ref(file["fieldRef"], {"metadata.name", "metadata.namespace", "metadata.uid",
                                       "metadata.labels", "metadata.annotations"});
    const Field resource = file["resourceFieldRef"];
    check_resource_ref(resource);
    refuse_if(resource && resource["containerName"].text().empty(), resource["containerName"],
              "is required in a volume");
  }

  Field spec_;
  Diagnostics& diagnostics_;
  Taken volumes_;
  Taken containers_;
  Taken ports_;
};

void check_annotations(const Field& annotations, Diagnostics& diagnostics) {
  constexpr Bytes kLargest = kibibytes(256);
  Bytes size;
  for (const auto& [key, value] : annotations.value.members()) {
    size += Bytes(std::ssize(key) + std::ssize(value.text()));
    if (auto fault = format_error("qualifiedName", to_lower(key))) {
      diagnostics.error(annotations[key], "the key " + *fault);
    }
  }
  if (size > kLargest) diagnostics.error(annotations, fmt::format("are larger than {}", kLargest));
}

}  // namespace

void check_rules(const Field& pod, Diagnostics& diagnostics) {
  check_annotations(pod["metadata"]["annotations"], diagnostics);
  PodRules(pod, diagnostics).check();
}

}  // namespace minion::static_pods
