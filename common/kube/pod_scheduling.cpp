#include "common/kube/pod_scheduling.h"

#include "common/kube/fields.h"

namespace minion::kube {
namespace {

constexpr std::string_view kRequiredTerms = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view kPreferredTerms = "preferredDuringSchedulingIgnoredDuringExecution";

void check_node_term(Fields& term) {
  for (const std::string_view list : {"matchExpressions", "matchFields"}) {
    term.each(list, [](Fields& requirement) {
      requirement.ignore({"key", "values"});
      requirement.word("operator", {"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"});
    });
  }
}

void check_label_selector(Fields selector) {
  selector.ignore({"matchLabels"});
  selector.each("matchExpressions", [](Fields& requirement) {
    requirement.ignore({"key", "values"});
    requirement.word("operator", {"In", "NotIn", "Exists", "DoesNotExist"});
  });
}

void check_pod_term(Fields& term) {
  term.ignore({"matchLabelKeys", "mismatchLabelKeys", "namespaces", "topologyKey"});
  check_label_selector(term.object("labelSelector"));
  check_label_selector(term.object("namespaceSelector"));
}

void check_preferences(Fields& affinity, std::string_view term_key, void (*check_term)(Fields&)) {
  affinity.each(kPreferredTerms, [&](Fields& preference) {
    preference.ignore({"weight"});
    Fields term = preference.object(term_key);
    check_term(term);
  });
}

void check_affinities(Fields affinity) {
  Fields nodes = affinity.object("nodeAffinity");
  check_node_selector(nodes.object(kRequiredTerms));
  check_preferences(nodes, "preference", check_node_term);
  for (const std::string_view kind : {"podAffinity", "podAntiAffinity"}) {
    Fields pods = affinity.object(kind);
    pods.each(kRequiredTerms, check_pod_term);
    check_preferences(pods, "podAffinityTerm", check_pod_term);
  }
}

void check_toleration(Fields& toleration) {
  toleration.ignore({"key", "tolerationSeconds", "value"});
  toleration.word("operator", {"Equal", "Exists", "Gt", "Lt"});
  toleration.word("effect", {"NoSchedule", "PreferNoSchedule", "NoExecute"});
}

void check_spread(Fields& constraint) {
  constraint.ignore({"matchLabelKeys", "maxSkew", "minDomains", "topologyKey"});
  constraint.word("whenUnsatisfiable", {"DoNotSchedule", "ScheduleAnyway"});
  constraint.word("nodeAffinityPolicy", {"Honor", "Ignore"});
  constraint.word("nodeTaintsPolicy", {"Honor", "Ignore"});
  check_label_selector(constraint.object("labelSelector"));
}

}  // namespace

void check_node_selector(Fields selector) {
  selector.each("nodeSelectorTerms", check_node_term);
}

std::vector<std::string> unknown_scheduling_fields(JsonView spec) {
  std::vector<std::string> unknown;
  {
    Fields fields(spec, "spec", unknown);
    fields.ignore_the_rest();
    check_affinities(fields.object("affinity"));
    fields.each("tolerations", check_toleration);
    fields.each("topologySpreadConstraints", check_spread);
    fields.records("schedulingGates", {"name"});
    fields.word("preemptionPolicy", {"PreemptLowerPriority", "Never"});
  }
  return unknown;
}

}  // namespace minion::kube
