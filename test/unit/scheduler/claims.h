// Three agents, and ways to give them claims and volumes.
#pragma once

#include "harness.h"

namespace minion::scheduler {

class Claims : public testing::Test {
 protected:
  Claims() {
    put_class("late", "'provisioner': 'kubernetes.io/no-provisioner'");
    put_class("made", "'provisioner': 'example.com/disks'");
  }

  void put_class(const std::string& name, const std::string& members) {
    harness_.put_class(json("{'metadata': {'name': '" + name +
                            "'}, 'volumeBindingMode': 'WaitForFirstConsumer', " + members + "}"));
  }

  // Of two members with one name the later counts, so `spec` may replace any of the usual ones.
  void put_claim(const std::string& name, const std::string& spec = "'x': 0",
                 const std::string& phase = "Pending", const std::string& selected_node = "") {
    harness_.put_claim(json(fmt::format(
        "{{'metadata': {{'namespace': 'default', 'name': '{0}', 'uid': '{0}', 'resourceVersion': "
        "'{1}', 'annotations': {{'{2}': '{3}'}}}}, 'spec': {{'storageClassName': 'late', "
        "'accessModes': ['ReadWriteOnce'], 'resources': {{'requests': {{'storage': '2Gi'}}}}, "
        "{4}}}, "
        "'status': {{'phase': '{5}'}}}}",
        name, ++version_, kSelectedNodeAnnotation, selected_node, spec, phase)));
  }

  void put_volume(const std::string& name, const std::string& node,
                  const std::string& spec = "'x': 0", const std::string& phase = "Available") {
    harness_.put_volume(json(fmt::format(
        "{{'metadata': {{'name': '{}', 'resourceVersion': '{}'}}, 'spec': {{'storageClassName': "
        "'late', 'accessModes': ['ReadWriteOnce'], 'capacity': {{'storage': '2Gi'}}, 'local': "
        "{{'path': '/disk'}}, 'nodeAffinity': {{'required': {{'nodeSelectorTerms': "
        "[{{'matchExpressions': [{{'key': 'kubernetes.io/hostname', 'operator': 'In', 'values': "
        "['{}']}}]}}]}}}}, {}}}, 'status': {{'phase': '{}'}}}}",
        name, ++version_, node, spec, phase)));
  }

  static std::string kept_for(const std::string& claim) {
    return fmt::format("'claimRef': {{'namespace': 'default', 'name': '{0}', 'uid': '{0}'}}",
                       claim);
  }

  // Completes a binding, as the controller manager would.
  void show_binding(const std::string& claim, const std::string& volume, const std::string& node) {
    put_volume(volume, node, kept_for(claim), "Bound");
    put_claim(claim, "'volumeName': '" + volume + "'", "Bound");
  }

  static Json user(const std::string& name, const std::vector<std::string>& claims,
                   const std::string& spec = "'x': 0") {
    std::string volumes;
    for (const std::string& claim : claims) {
      volumes +=
          fmt::format("{1}{{'name': '{0}', 'persistentVolumeClaim': {{'claimName': '{0}'}}}}",
                      claim, volumes.empty() ? "" : ",");
    }
    return pod_json(name, "'volumes': [" + volumes + "], " + spec, "'labels': {'app': 'db'}");
  }

  std::vector<Launch> offer_after(Duration time) {
    harness_.pass(time);
    harness_.offer();
    return harness_.take_launches();
  }

  // Each as "VOLUME=CLAIM" or "CLAIM@NODE".
  std::vector<std::string> writes() {
    std::vector<std::string> all;
    for (const action::Patch& each : harness_.take<action::Patch>()) {
      last_patch_ = each;
      const std::string name = each.write.path.substr(each.write.path.rfind('/') + 1);
      const JsonView patch = each.write.patch;
      all.push_back(patch["spec"]
                        ? name + "=" + patch["spec"]["claimRef"]["uid"].string()
                        : name + "@" +
                              patch["metadata"]["annotations"][kSelectedNodeAnnotation].string());
    }
    return all;
  }

  CoreHarness harness_{{agent("a"), agent("b"), agent("c")}};
  action::Patch last_patch_;
  int version_ = 0;
};

}  // namespace minion::scheduler
