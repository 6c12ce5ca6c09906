#include "host_endpoints.h"

#include "host.h"
#include "promises.h"

namespace minion::simulation {
namespace {

// As much of a pod as the workload sets, and the executor reads.
Json encode_pod(const Pod& pod) {
  const kube::Meta& meta = pod.meta;
  Json metadata = Json::object({{"namespace", meta.ns},
                                {"name", meta.name},
                                {"uid", meta.uid.str()},
                                {"creationTimestamp", format_time(meta.created)},
                                {"annotations", meta.annotations}});
  if (meta.deletion_time) {
    metadata.set("deletionTimestamp", format_time(*meta.deletion_time))
        .set("deletionGracePeriodSeconds", meta.deletion_grace->count());
  }
  const kube::Container& container = pod.spec.containers.front();
  const std::string spec = fmt::format(
      R"({{"nodeName": "{}", "restartPolicy": "{}", "terminationGracePeriodSeconds": {},
          "containers": [{{"name": "{}", "image": "{}", "imagePullPolicy": "IfNotPresent",
                          "ports": [{{"containerPort": {}}}],
                          "resources": {{"requests": {}}}}}]}})",
      pod.spec.node_name,
      pod.spec.restart_policy == kube::RestartPolicy::kNever ? "Never" : "Always",
      pod.spec.termination_grace.count(), container.name, container.image,
      container.ports.front().container_port, encode_resource_list(container.requests).dump());
  Json object;
  object.set("metadata", std::move(metadata))
      .set("spec", Json::parse(spec).value())
      .set("status", fakes::encode_stored_status(pod.status));
  return object;
}

}  // namespace

ApiEndpoint::ApiEndpoint(Cluster& cluster, const Host& host)
    : fakes::ApiServer(cluster.world), cluster_(cluster), host_(host) {
  cluster.api.pods.observers.emplace_back(std::bind_front(&ApiEndpoint::show_pod, this));
  cluster.api.nodes.observers.emplace_back(std::bind_front(&ApiEndpoint::show_node, this));
}

void ApiEndpoint::show_pod(const std::string& name, const PodPointer& pod) {
  if (!pod) return remove("pods", name);
  if (pod->spec.node_name == host_.name) put("pods", encode_pod(*pod));
}

// The executor reads only the taints of what the scheduler writes, and the scheduler's model is not
// told what the executor writes.
void ApiEndpoint::show_node(const std::string& name, const NodePointer& node) {
  if (name != host_.name) return;
  if (!node) return remove("nodes", name);
  const Json taints = Json::array_of(
      node->taints, [](const scheduler::Taint& taint) { return Json().set("key", taint.key); });
  Json shown = find("nodes", name);
  if (shown && shown["spec"]["taints"] == taints) return;
  if (!shown) shown.set("metadata", Json::object({{"name", name}, {"uid", name}}));
  shown.set("spec", Json::object({{"taints", taints}}));
  put("nodes", std::move(shown));
}

void ApiEndpoint::delete_pod(const std::string& name, std::chrono::seconds grace) {
  const PodPointer pod = cluster_.api.pods.find(name);
  if (grace == 0s) return cluster_.promises.finish_deletion(pod->meta.uid);
  cluster_.world.expect(pod->terminating(), "the executor deletes the living pod {}", name);
}

void ApiEndpoint::set_pod_status(const std::string& name, const kube::PodStatus& status) {
  cluster_.promises.set_status(*cluster_.api.pods.find(name), status);
}

void ApiEndpoint::record_event(std::string_view body) {
  if (body.find("CheckpointDamaged") != std::string_view::npos) {
    cluster_.world.count("task records made anew");
  }
}

bool ApiEndpoint::is_reachable() {
  return host_.reaches_api();
}

void AgentEndpoint::on_subscribe(const std::set<mesos::TaskId>& tasks,
                                 const std::vector<mesos::TaskStatus>& unacknowledged) {
  host_.agent().subscribe({.event = [this](const auto& event) { tell(event); },
                           .lost = [this] { drop_subscription(); }},
                          tasks, unacknowledged);
}

void AgentEndpoint::on_update(const mesos::TaskStatus& update) {
  host_.agent().send(update);
}

void AgentEndpoint::on_message(std::string data) {
  host_.agent().send_message(data);
}

void AgentEndpoint::on_unsubscribe() {
  host_.agent().unsubscribe();
}

bool AgentEndpoint::is_reachable() {
  return host_.agent().up();
}

}  // namespace minion::simulation
