// What people write, and what an earlier process has stored. Whatever is accepted must survive
// being written and read again.
#include "common/base/files.h"

#include <cstdlib>
#include <filesystem>

#include "common/contract/node_file.h"
#include "executor/mesos/next_update.h"
#include "executor/mesos/run_file.h"
#include "executor/pods/journal.h"
#include "executor/runtime/containment/notes.h"
#include "static-pods/archive.h"
#include "static-pods/node_pod.h"
#include "static-pods/source.h"
#include "static-pods/state_file.h"
#include "targets.h"

namespace minion::fuzz {
namespace {

constexpr std::string_view kExamplePod = R"(apiVersion: v1
kind: Pod
metadata: {name: web, labels: &labels {app: web}, annotations: *labels}
spec:
  hostNetwork: no
  terminationGracePeriodSeconds: 0x10
  activeDeadlineSeconds: 600
  initContainers: [{name: first, image: "i:1", restartPolicy: Always}]
  containers:
  - name: main
    image: registry.example:5000/web:1
    command: [sh, -c, "echo $(A) done"]
    env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}]
    ports: [{name: http, containerPort: 80, hostPort: 8080}]
    resources: {limits: {cpu: 0.5, memory: 129e6}, requests: {memory: 64Mi}}
    livenessProbe: {httpGet: {port: http}, periodSeconds: 5}
    volumeMounts: [{name: data, mountPath: /data, subPath: a}]
  volumes: [{name: data, emptyDir: {sizeLimit: 1Gi}}]
---
)";

bool run_quantities(std::string_view input) {
  const auto quantity = parse_quantity(input);
  if (quantity) {
    invariant(parse_quantity(quantity->bytes().str()).value().bytes() == quantity->bytes() &&
                  parse_quantity(quantity->cpu().str()).value().cpu() == quantity->cpu(),
              "a quantity is read as it was written");
    quantity->bytes().mebibytes_rounded_up();
  }
  const auto duration = parse_duration(input);
  invariant(!duration || parse_duration(format_duration(*duration)).has_value(),
            "a duration that was written can be read");
  const auto time = parse_time(input);
  invariant(!time || parse_time(format_time(*time, 9)) == time, "a time is read as it was written");
  return quantity || duration || time || mesos::parse_mesos_duration(input);
}

bool run_manifests(std::string_view input) {
  const auto reading = static_pods::read_content("pod.yaml", std::string(input));
  if (!reading) return false;
  for (const static_pods::Manifest& manifest : reading->manifests) {
    contract::task_size(static_pods::pod_on_node(manifest, "node").spec,
                        contract::Defaults().without_task_limits());
    const auto again = static_pods::read_content("pod.json", manifest.json.dump());
    invariant(again && again->manifests.size() == 1 && again->manifests[0].json == manifest.json,
              "a pod is the same once it has been written as JSON");
  }
  return !reading->manifests.empty();
}

class Scratch {
 public:
  Scratch() { invariant(mkdtemp(path_.data()) != nullptr, "a directory can be made"); }
  Scratch(const Scratch&) = delete;
  ~Scratch() { std::ignore = remove_tree(path_); }

  // Gives the directory.
  const std::string& with(const std::string& name, std::string_view content) const {
    const std::string file = path_ + "/" + name;
    invariant(make_directories(parent_path(file)) && replace_file(file, content),
              "a file can be written");
    return path_;
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "minion-fuzz-XXXXXX";
};

bool run_task_record(std::string_view text) {
  const auto record = executor::decode_task_record(text);
  if (!record) return false;
  executor::next_update(*record, {.now = WallTime() + 24h * 20'000});
  const std::string written = encode_task_record(*record);
  invariant(encode_task_record(executor::decode_task_record(written).value()) == written,
            "a task is read as it was written");
  return true;
}

bool run_placement(std::string_view text) {
  const auto placement = contract::decode_placement(text);
  invariant(!placement || contract::decode_placement(encode_placement(*placement)) == placement,
            "a placement is read as it was written");
  return placement.has_value();
}

// The first byte says which kind the rest is.
bool run_checkpoints(std::string_view input) {
  static const Scratch kScratch;
  if (input.empty()) return false;
  const std::string_view text = input.substr(1);
  switch (input.front()) {
    case 'T': return run_task_record(text);
    case 'P': return run_placement(text);
    case 'J':
      return !executor::Journal(kScratch.with("journal.json", text)).probe_results().empty();
    case 'N': return contract::read_node_file(kScratch.with("node.json", text)).has_value();
    case 'S':
      return static_pods::load_state(kScratch.with("static-pods.state", text), "s").has_value();
    case 'C': {
      const executor::Notes notes(kScratch.with("notes/c", text) + "/notes");
      return notes.get(executor::ContainerId("c")).saw_oom;
    }
    default: {
      const std::string& root = kScratch.with("run.json", text);
      const auto run = executor::claim_root_dir(root, root);
      invariant(run.has_value(), "no run.json keeps an executor from starting");
      return true;
    }
  }
}

std::string example_zip() {
  return static_pods::pack_zip({{"web.yaml", std::string(kExamplePod)}}).value();
}

}  // namespace

Target quantities_target() {
  return {"quantities",
          run_quantities,
          {"100m", "1.5Gi", "129e6", "1288490188800m", "1h2m3.5s", "15mins",
           "2026-01-02T03:04:05.678+01:00"}};
}

Target manifests_target() {
  const std::string list = R"({"apiVersion": "v1", "kind": "PodList", "items": [
      {"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "i"}]}}]})";
  std::string utf16 = "\xff\xfe";
  for (const char each : list) utf16 += {each, 0};
  return {"manifests", run_manifests, {std::string(kExamplePod), list, utf16, example_zip()}};
}

Target checkpoints_target() {
  const std::string placement =
      contract::encode_placement({.pod_uid = kube::Uid("u"),
                                  .node_name = "n",
                                  .ports = {{.container_port = 80, .host_port = 31000}},
                                  .annotations = {{"a", "b"}}});
  executor::TaskRecord record = executor::new_task_record(
      {.id = mesos::TaskId("t"), .data = placement, .resources = {.memory = Bytes(1)}},
      WallTime() + 24h);
  record.kill_grace = 1s;
  record.unacknowledged.push_back({.state = mesos::TaskState::kStarting, .uuid = "u"});
  return {
      "checkpoints",
      run_checkpoints,
      {"T" + encode_task_record(record), "P" + placement,
       R"(J{"version":1,"health":{"c":{"ready":true}},"resources":{"a":{"limits":{"bytes":1}}}})",
       R"(N{"version":1,"name":"n","ip":"10.0.0.1","mesosPorts":"31000-32000"})",
       "S{\"version\":1,\"source\":\"s\",\"singleFile\":true}\n" + example_zip(),
       R"(C{"version":1,"cgroup":"/a","sawOom":true})",
       R"(R{"version":1,"sandbox":"/s","shutdownBegan":"2026-01-02T03:04:05.678Z"})"}};
}

}  // namespace minion::fuzz
