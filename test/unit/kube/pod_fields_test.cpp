// Whatever a later Kubernetes adds to a pod, at any depth, is refused by its name.
#include <functional>

#include <gmock/gmock.h>

#include "common/kube/pod.h"
#include "common/kube/pod_scheduling.h"

namespace minion::kube {
namespace {

using Paths = std::vector<std::string>;

// Has each object and each enumeration that Minion supports.
constexpr std::string_view kFullSpec = R"({
  "restartPolicy": "Always", "dnsPolicy": "ClusterFirst", "preemptionPolicy": "Never",
  "dnsConfig": {"nameservers": ["a"], "searches": ["a"], "options": [{"name": "a", "value": "1"}]},
  "hostAliases": [{"ip": "a", "hostnames": ["a"]}], "imagePullSecrets": [{"name": "a"}],
  "readinessGates": [{"conditionType": "a"}], "schedulingGates": [{"name": "a"}],
  "securityContext": {"fsGroupChangePolicy": "Always", "supplementalGroupsPolicy": "Strict",
    "appArmorProfile": {"type": "Localhost", "localhostProfile": "a"},
    "seLinuxOptions": {"level": "a", "role": "a", "type": "a", "user": "a"},
    "seLinuxChangePolicy": "Recursive",
    "seccompProfile": {"type": "RuntimeDefault"}, "sysctls": [{"name": "a", "value": "1"}]},
  "tolerations": [{"key": "a", "operator": "Equal", "value": "a", "effect": "NoExecute",
    "tolerationSeconds": 1}],
  "topologySpreadConstraints": [{"maxSkew": 1, "minDomains": 1, "topologyKey": "a",
    "matchLabelKeys": ["a"], "whenUnsatisfiable": "DoNotSchedule", "nodeAffinityPolicy": "Honor",
    "nodeTaintsPolicy": "Ignore", "labelSelector": {"matchLabels": {"a": "a"}}}],
  "affinity": {
    "nodeAffinity": {
      "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{
        "matchExpressions": [{"key": "a", "operator": "Gt", "values": ["1"]}],
        "matchFields": [{"key": "a", "operator": "In", "values": ["a"]}]}]},
      "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": {
        "matchExpressions": [{"key": "a", "operator": "Exists"}]}}]},
    "podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "a",
      "namespaces": ["a"], "matchLabelKeys": ["a"], "mismatchLabelKeys": ["a"],
      "labelSelector": {"matchExpressions": [{"key": "a", "operator": "NotIn", "values": ["a"]}]},
      "namespaceSelector": {}}]},
    "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1,
      "podAffinityTerm": {"topologyKey": "a"}}]}},
  "initContainers": [{"name": "a", "restartPolicy": "Always",
    "readinessProbe": {"grpc": {"port": 1, "service": "a"}}}],
  "ephemeralContainers": [{"name": "b", "targetContainerName": "c"}],
  "containers": [{
    "name": "c", "image": "a", "imagePullPolicy": "IfNotPresent", "terminationMessagePolicy": "File",
    "terminationMessagePath": "/a", "resources": {"limits": {"cpu": "1"}, "requests": {}},
    "resizePolicy": [{"resourceName": "cpu", "restartPolicy": "NotRequired"}],
    "ports": [{"name": "a", "containerPort": 1, "hostPort": 1, "hostIP": "a", "protocol": "TCP"}],
    "env": [
      {"name": "a", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "a"}}},
      {"name": "a", "valueFrom": {"resourceFieldRef": {"containerName": "c", "divisor": "0",
        "resource": "a"}}},
      {"name": "a", "valueFrom": {"configMapKeyRef": {"name": "a", "key": "a", "optional": true}}},
      {"name": "a", "valueFrom": {"secretKeyRef": {"name": "a", "key": "a", "optional": false}}}],
    "envFrom": [{"prefix": "a", "configMapRef": {"name": "a", "optional": true}},
                {"secretRef": {"name": "a"}}],
    "securityContext": {"capabilities": {"add": ["a"], "drop": ["a"]}, "procMount": "Default",
      "seccompProfile": {"type": "Localhost", "localhostProfile": "a"}},
    "volumeMounts": [{"name": "a", "mountPath": "/a", "mountPropagation": "None", "readOnly": true,
      "recursiveReadOnly": "IfPossible", "subPath": "a"}],
    "startupProbe": {"exec": {"command": ["a"]}, "terminationGracePeriodSeconds": 1},
    "livenessProbe": {"tcpSocket": {"host": "a", "port": "a"}, "failureThreshold": 3,
      "initialDelaySeconds": 1, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1},
    "readinessProbe": {"httpGet": {"host": "a", "port": 1, "path": "/", "scheme": "HTTP",
      "httpHeaders": [{"name": "a", "value": "a"}]}},
    "lifecycle": {"postStart": {"httpGet": {"port": 1, "scheme": "HTTPS"}},
      "preStop": {"sleep": {"seconds": 1}}}}],
  "volumes": [
    {"name": "a", "emptyDir": {"medium": "Memory", "sizeLimit": "1"}},
    {"name": "a", "hostPath": {"path": "/a", "type": "Directory"}},
    {"name": "a", "persistentVolumeClaim": {"claimName": "a", "readOnly": true}},
    {"name": "a", "configMap": {"name": "a", "optional": true, "defaultMode": 420,
      "items": [{"key": "a", "path": "a", "mode": 420}]}},
    {"name": "a", "secret": {"secretName": "a", "optional": true, "defaultMode": 420,
      "items": [{"key": "a", "path": "a"}]}},
    {"name": "a", "downwardAPI": {"defaultMode": 420, "items": [
      {"path": "a", "mode": 420, "fieldRef": {"apiVersion": "v1", "fieldPath": "a"}},
      {"path": "a", "resourceFieldRef": {"containerName": "c", "resource": "a"}}]}},
    {"name": "a", "projected": {"defaultMode": 420, "sources": [
      {"serviceAccountToken": {"audience": "a", "expirationSeconds": 3607, "path": "a"}},
      {"configMap": {"name": "a", "items": [{"key": "a", "path": "a"}]}},
      {"secret": {"name": "a", "optional": true}},
      {"downwardAPI": {"items": [{"path": "a", "fieldRef": {"fieldPath": "a"}}]}}]}}]})";

// By the node, or else by the scheduler.
Paths refused_in(const Json& spec) {
  const Paths by_node = decode_pod_spec(spec).unsupported_fields;
  return by_node.empty() ? unknown_scheduling_fields(spec) : by_node;
}

Paths refused_in_text(const std::string& spec) {
  return refused_in(Json::parse(spec).value());
}

// Gives the whole spec, with another value in one place.
using Replace = std::function<Json(Json)>;
using VisitValue = std::function<void(const std::string& path, JsonView value, const Replace&)>;

void visit_values(JsonView value, const std::string& path, const Replace& replace,
                  const VisitValue& visit) {
  visit(path, value, replace);
  for (const auto& member : value.members()) {
    const auto in_object = [&](Json other) {
      return replace(Json(value).set(member.first, std::move(other)));
    };
    visit_values(member.second, fmt::format("{}.{}", path, member.first), in_object, visit);
  }
  const std::vector<JsonView> items = value.items();
  for (std::size_t index = 0; index < items.size(); ++index) {
    const auto in_array = [&](const Json& other) {
      std::vector<JsonView> changed = items;
      changed[index] = other;
      return replace(Json::array_of(changed, [](JsonView item) { return item; }));
    };
    visit_values(items[index], fmt::format("{}[{}]", path, index), in_array, visit);
  }
}

void visit_full_spec(const VisitValue& visit) {
  visit_values(
      Json::parse(kFullSpec).value(), "spec", [](Json spec) { return spec; }, visit);
}

TEST(PodFields, ThatAreKnownPass) {
  EXPECT_EQ(refused_in(Json::parse(kFullSpec).value()), Paths());
}

TEST(PodFields, ANewOneIsRefusedInEveryObject) {
  int objects = 0;
  visit_full_spec([&](const std::string& path, JsonView value, const Replace& replace) {
    if (value.type() != JsonView::Type::kObject || path.ends_with("matchLabels")) return;
    ++objects;
    EXPECT_EQ(refused_in(replace(Json(value).set("future", 1))), Paths{path + ".future"});
  });
  EXPECT_GT(objects, 90);
}

TEST(PodFields, ANewWordIsRefusedInEveryEnumeration) {
  int words = 0;
  visit_full_spec([&](const std::string& path, JsonView value, const Replace& replace) {
    const std::string_view text = value.text();
    const bool is_word = text == "v1" || text == "cpu" || (text >= "A" && text < "[");
    if (!is_word) return;
    ++words;
    EXPECT_THAT(refused_in(replace("Future")), testing::Contains(path));
  });
  EXPECT_GT(words, 30);
}

TEST(PodFields, ANewKindIsRefusedEvenIfItHasNoSettings) {
  EXPECT_THAT(
      refused_in_text(R"({
      "containers": [{"env": [{"valueFrom": {"future": {}}}], "envFrom": [{"future": {}}],
        "livenessProbe": {"future": {}}, "lifecycle": {"preStop": {"future": {}}}}],
      "volumes": [{"name": "a", "future": {}}, {"projected": {"sources": [{"future": {}}]}},
        {"downwardAPI": {"items": [{"future": {}}]}}]})"),
      testing::UnorderedElementsAre(
          "spec.containers[0].env[0].valueFrom.future", "spec.containers[0].envFrom[0].future",
          "spec.containers[0].livenessProbe.future", "spec.containers[0].lifecycle.preStop.future",
          "spec.volumes[0].future", "spec.volumes[1].projected.sources[0].future",
          "spec.volumes[2].downwardAPI.items[0].future"));
}

TEST(PodFields, ThatAreEmptyAskForNothing) {
  EXPECT_EQ(refused_in_text(R"({"future": {}, "securityContext": {"seLinuxOptions": {}},
      "volumes": [{"name": "a"}, {"hostPath": {"path": "/a", "type": "", "future": []}},
        {"emptyDir": {"medium": "", "future": null}, "future": {}}]})"),
            Paths());
}

TEST(PodFields, AContainersSecurityProfileOrLabelReplacesThePodsWhole) {
  const Pod pod = decode_pod(Json::parse(R"({
      "metadata": {"annotations": {
        "container.apparmor.security.beta.kubernetes.io/old": "localhost/a/b"}},
      "spec": {"securityContext": {"seLinuxOptions": {"level": "s0:c1", "type": "pod_t"}},
        "containers": [{"name": "old"}, {"name": "own", "securityContext": {
          "seLinuxOptions": {"type": "own_t", "role": ""},
          "appArmorProfile": {"type": "Unconfined"}}}]}})")
                                 .value());
  const SecurityContext& old = pod.spec.containers.at(0).security;
  const SecurityContext& own = pod.spec.containers.at(1).security;
  EXPECT_EQ(old.selinux, (StringMap{{"level", "s0:c1"}, {"type", "pod_t"}}));
  EXPECT_EQ(old.app_armor.name, "a/b");
  EXPECT_EQ(own.selinux, (StringMap{{"type", "own_t"}}));
  EXPECT_EQ(own.app_armor.type, SecurityProfile::Type::kUnconfined);
}

TEST(PodFields, ANodeLeavesPlacementToTheScheduler) {
  const Json spec =
      Json::parse(R"({"tolerations": [{"operator": "Near"}], "affinity": {"future": 1},
                                    "hostname": "a"})")
          .value();
  EXPECT_EQ(decode_pod_spec(spec).unsupported_fields, Paths());
  EXPECT_EQ(unknown_scheduling_fields(spec),
            (Paths{"spec.affinity.future", "spec.tolerations[0].operator"}));
}

}  // namespace
}  // namespace minion::kube
