#include "workload.h"

#include "host.h"

namespace minion::simulation {
namespace {

constexpr std::string_view kHostnameLabel = "kubernetes.io/hostname";

Pod pod_of(int millicpu) {
  static const Pod kUsual = scheduler::decode_pod(Json::parse(R"({
      "metadata": {"namespace": "default"},
      "spec": {"terminationGracePeriodSeconds": 10, "containers": [
          {"name": "main", "image": "image", "ports": [{"containerPort": 80}]}]}})")
                                                      .value());
  Pod pod = kUsual;
  pod.spec.containers.front().requests.cpu = Millicpu(millicpu);
  return pod;
}

}  // namespace

Workload::Workload(Cluster& cluster)
    : world_(cluster.world),
      api_(cluster.api),
      hosts_(cluster.hosts),
      has_daemons_(world_.one_in(3)),
      changes_sizes_(world_.one_in(2)) {
  control();
}

void Workload::create(std::string_view prefix, Pod pod) {
  api_.create_pod(prefix, std::move(pod));
  idle_ = false;
}

void Workload::act() {
  if (!api_.up) return;
  if (changes_sizes_ && !api_.pods.objects.empty()) change_a_pods_size();
  const std::uint64_t dice = world_.random().below(12);
  const bool crowded = api_.pods.objects.size() >= 14;
  if (dice < 2) {
    replicas_ = world_.one_in(4) ? 0 : world_.random().below(9);
  } else if (dice < 4 && !crowded) {
    Pod job = pod_of(500);
    job.spec.restart_policy = kube::RestartPolicy::kNever;
    create("job", std::move(job));
  } else if (dice == 4 && !crowded && !api_.nodes.objects.empty()) {
    Pod pinned = pod_of(500);
    pinned.spec.node_name = world_.pick(api_.nodes.objects).first;
    create("pinned", std::move(pinned));
  } else if (dice == 5 && !crowded) {
    create("bare", pod_of(world_.one_in(3) ? 5000 : 2000));
  } else if (dice < 10 && !api_.pods.objects.empty()) {
    const std::string name = world_.pick(api_.pods.objects).first;
    api_.delete_pod(name, world_.one_in(4) ? 0s : 10s);
  }
}

void Workload::change_a_pods_size() {
  Pod pod = *world_.pick(api_.pods.objects).second;
  if (pod.terminating() || pod.finished()) return;
  if (world_.one_in(2)) {
    // All pods together stay within an agent, so none is evicted.
    const Bytes use = mebibytes(static_cast<std::int64_t>(world_.random().below(280)));
    world_.note("pod {} uses {}", pod.meta.name, use);
    for (const auto& host : hosts_) host->engine.usage[pod.meta.uid] = {use, use};
    return;
  }
  constexpr std::array kMillicpu{100, 500, 1000, 2000, 5000};
  constexpr std::array kMebibytes{64, 64, 200, 1500, 3500};
  kube::ResourceList& requests = pod.spec.containers.front().requests;
  requests = {Millicpu(world_.pick(kMillicpu)), mebibytes(world_.pick(kMebibytes))};
  world_.note("api: pod {} is resized to {} and {}", pod.meta.name, *requests.cpu,
              *requests.memory);
  ++pod.meta.generation;
  api_.pods.put(std::move(pod));
}

std::vector<PodPointer> Workload::pods_called(std::string_view prefix) const {
  std::vector<PodPointer> found;
  for (const auto& [name, pod] : api_.pods.objects) {
    if (name.starts_with(prefix)) found.push_back(pod);
  }
  return found;
}

void Workload::control() {
  world_.after(2s, [this] { control(); });
  idle_ = api_.up;
  if (!api_.up) return;
  control_replicas();
  if (has_daemons_) control_daemons();
  collect_garbage();
}

void Workload::control_replicas() {
  std::size_t live = 0;
  for (const PodPointer& pod : pods_called("web")) {
    if (pod->terminating() || (!pod->finished() && ++live <= replicas_)) continue;
    api_.delete_pod(pod->meta.name, 10s);
  }
  for (; live < replicas_; ++live) create("web", pod_of(1000));
}

void Workload::control_daemons() {
  std::map<std::string, NodePointer> lacking = api_.nodes.objects;
  for (const PodPointer& pod : pods_called("daemon")) {
    const bool has_node = lacking.erase(pod->spec.node_selector.begin()->second) > 0;
    if (!has_node || pod->finished()) api_.delete_pod(pod->meta.name, 10s);
  }
  for (const auto& [name, node] : lacking) {
    Pod pod = pod_of(100);
    pod.controller_kind = "DaemonSet";
    pod.spec.node_selector = {{std::string(kHostnameLabel), name}};
    pod.node_selector = scheduler::selector_of(pod.spec.node_selector);
    pod.tolerations = {{.key = "node.kubernetes.io/unschedulable",
                        .op = scheduler::Toleration::Operator::kExists}};
    create("daemon", std::move(pod));
  }
}

void Workload::collect_garbage() {
  const auto missing_before = std::exchange(missing_nodes_, {});
  for (const PodPointer& pod : pods_called("")) {
    const std::string& node = pod->spec.node_name;
    if (!pod->bound() || api_.nodes.objects.contains(node)) continue;
    const TimePoint* since = find_in(missing_before, node);
    missing_nodes_[node] = since != nullptr ? *since : world_.now();
    if (missing_nodes_[node] + 40s <= world_.now()) api_.delete_pod(pod->meta.name, 0s);
  }
}

}  // namespace minion::simulation
