#include "scheduler/model/pod.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/contract/names.h"
#include "common/contract/resources.h"
#include "common/contract/task.h"
#include "common/kube/pod_scheduling.h"

namespace minion::scheduler {
namespace {

constexpr std::string_view kRequiredField = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view kPreferredField = "preferredDuringSchedulingIgnoredDuringExecution";

void decode_node_affinity(JsonView json, Pod& pod) {
  if (const JsonView required = json[kRequiredField]) {
    pod.required_nodes = required["nodeSelectorTerms"].map(decode_node_term);
  }
  for (const JsonView preferred : json[kPreferredField].items()) {
    pod.preferred_nodes.push_back(decode_node_term(preferred["preference"]));
    pod.preferred_nodes.back().weight = static_cast<int>(preferred["weight"].integer());
  }
}

// The API server has already merged matchLabelKeys and mismatchLabelKeys into the selector.
void decode_pod_terms(JsonView json, bool anti, Pod& pod) {
  const auto add = [&](JsonView source, std::int64_t weight) {
    PodTerm term{.anti = anti,
                 .weight = static_cast<int>(weight),
                 .topology_key = source["topologyKey"].string(),
                 .pods = decode_label_selector(source["labelSelector"]),
                 .namespaces = source["namespaces"].strings(),
                 .namespace_selector = decode_label_selector(source["namespaceSelector"])};
    if (term.namespaces.empty() && !term.namespace_selector) term.namespaces = {pod.meta.ns};
    pod.pod_terms.push_back(std::move(term));
  };
  for (const JsonView required : json[kRequiredField].items()) add(required, 0);
  for (const JsonView preferred : json[kPreferredField].items()) {
    add(preferred["podAffinityTerm"], preferred["weight"].integer(1));
  }
}

SpreadConstraint decode_spread(JsonView json, const StringMap& labels) {
  SpreadConstraint spread{.topology_key = json["topologyKey"].string(),
                          .pods = decode_label_selector(json["labelSelector"]),
                          .required = json["whenUnsatisfiable"].text() != "ScheduleAnyway",
                          .max_skew = json["maxSkew"].integer(1),
                          .min_domains = json["minDomains"].integer(1),
                          .honours_node_affinity = json["nodeAffinityPolicy"].text() != "Ignore",
                          .honours_taints = json["nodeTaintsPolicy"].text() == "Honor"};
  for (const std::string& key : json["matchLabelKeys"].strings()) {
    const auto label = labels.find(key);
    if (!spread.pods || label == labels.end()) continue;
    spread.pods->requirements.push_back({key, Requirement::Operator::kIn, {label->second}});
  }
  return spread;
}

// Huge pages, and whatever a later Kubernetes adds.
void find_unhonoured_resources(JsonView list, const std::string& path,
                               std::vector<std::string>& paths) {
  for (const auto& [name, amount] : list.members()) {
    if (name == "cpu" || name == "memory" || name == "ephemeral-storage") continue;
    const bool extended = name.find('/') != std::string_view::npos &&
                          !extended_resource_name(std::string(name)).empty();
    if (!extended && amount.text() != "0") paths.push_back(fmt::format("{}.{}", path, name));
  }
}

std::vector<std::string> find_unhonoured_fields(JsonView spec) {
  std::vector<std::string> paths;
  // These fields only choose a node, so they must not keep a pod that has one from getting a task.
  if (spec["nodeName"].text().empty()) paths = kube::unknown_scheduling_fields(spec);
  if (spec["resourceClaims"].size() > 0) paths.emplace_back("spec.resourceClaims");
  // The API server copies a limit that has no request into the requests.
  for (const char* list : {"initContainers", "containers"}) {
    int index = 0;
    for (const JsonView container : spec[list].items()) {
      const std::string path = fmt::format("spec.{}[{}].resources.requests", list, index++);
      find_unhonoured_resources(container["resources"]["requests"], path, paths);
    }
  }
  find_unhonoured_resources(spec["resources"]["requests"], "spec.resources.requests", paths);
  find_unhonoured_resources(spec["overhead"], "spec.overhead", paths);
  return paths;
}

Toleration::Operator decode_toleration_operator(std::string_view name) {
  using Operator = Toleration::Operator;
  if (name.empty() || name == "Equal") return Operator::kEqual;
  if (name == "Exists") return Operator::kExists;
  if (name == "Gt") return Operator::kGreater;
  return name == "Lt" ? Operator::kLess : Operator::kUnknown;
}

Toleration decode_toleration(JsonView json) {
  return {json["key"].string(), decode_toleration_operator(json["operator"].text()),
          json["value"].string(), json["effect"].string()};
}

// Kubernetes compares only numbers that have no plus sign and no leading zero.
std::optional<std::int64_t> parse_taint_number(const std::string& text) {
  const auto number = parse_integer(text);
  return number && std::to_string(*number) == text ? number : std::nullopt;
}

}  // namespace

std::vector<const kube::ClaimVolume*> Pod::claims() const {
  std::vector<const kube::ClaimVolume*> found;
  for (const kube::Volume& volume : spec.volumes) {
    const auto* source = std::get_if<kube::ClaimVolume>(&volume.source);
    if (source == nullptr) continue;
    const auto same = std::ranges::find(found, source->claim, &kube::ClaimVolume::claim);
    if (same == found.end()) {
      found.push_back(source);
    } else if (source->ephemeral) {
      *same = source;
    }
  }
  return found;
}

bool Pod::was_given_task() const {
  const mesos::TaskId named(meta.annotation(contract::kTaskIdAnnotation));
  return contract::pod_of_task(named) == meta.uid;
}

const std::string* Pod::pinned_node() const {
  if (bound()) return &spec.node_name;
  if (!required_nodes || required_nodes->size() != 1) return nullptr;
  for (const Requirement& field : required_nodes->front().fields.requirements) {
    if (field.key == "metadata.name" && field.needs_one_value()) return &field.values.front();
  }
  return nullptr;
}

bool Toleration::tolerates(const Taint& taint) const {
  if ((!effect.empty() && effect != taint.effect) || (!key.empty() && key != taint.key)) {
    return false;
  }
  switch (op) {
    case Operator::kEqual: return value == taint.value;
    case Operator::kExists: return true;
    case Operator::kGreater:
    case Operator::kLess: {
      const auto number = parse_taint_number(taint.value);
      const auto bound = parse_taint_number(value);
      return number && bound && (op == Operator::kGreater ? *number > *bound : *number < *bound);
    }
    case Operator::kUnknown: break;
  }
  return false;
}

bool NodeRules::tolerates(const Taint& taint) const {
  return std::any_of(tolerations.begin(), tolerations.end(),
                     [&](const Toleration& each) { return each.tolerates(taint); });
}

const Taint* NodeRules::first_untolerated_taint(const Node& node) const {
  for (const Taint& taint : node.taints) {
    if (taint.effect != kPreferNoSchedule && !tolerates(taint)) return &taint;
  }
  return nullptr;
}

bool NodeRules::matches_node_affinity(const Node& node) const {
  const auto matches = [&](const NodeTerm& term) { return term.matches(node.meta); };
  return node_selector.matches(node.meta.labels) &&
         (!required_nodes || std::any_of(required_nodes->begin(), required_nodes->end(), matches));
}

Pod decode_pod(JsonView object) {
  const JsonView spec = object["spec"];
  Pod pod{kube::decode_pod(object)};
  pod.priority = spec["priority"].integer();
  // No pod makes way for one that every node refuses.
  pod.may_preempt =
      spec["preemptionPolicy"].text() != "Never" && pod.spec.unsupported_fields.empty();
  pod.nominated_node = object["status"]["nominatedNodeName"].string();
  const JsonView controller = kube::controller_of(object);
  pod.controller = kube::Uid(controller["uid"].string());
  pod.controller_kind = controller["kind"].string();
  pod.gated = spec["schedulingGates"].size() > 0;
  pod.node_selector = selector_of(spec["nodeSelector"].string_map());
  decode_node_affinity(spec["affinity"]["nodeAffinity"], pod);
  decode_pod_terms(spec["affinity"]["podAffinity"], false, pod);
  decode_pod_terms(spec["affinity"]["podAntiAffinity"], true, pod);
  pod.tolerations = spec["tolerations"].map(decode_toleration);
  for (const JsonView json : spec["topologySpreadConstraints"].items()) {
    pod.spread.push_back(decode_spread(json, pod.meta.labels));
  }
  pod.extended = contract::other_requests(pod.spec).extended;
  pod.unhonoured_fields = find_unhonoured_fields(spec);
  return pod;
}

}  // namespace minion::scheduler
