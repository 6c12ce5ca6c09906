#include "executor/stats/collector.h"

#include "cgroups/tree.h"
#include "common/base/background.h"
#include "executor/stats/disk_figures.h"
#include "executor/stats/kernel_figures.h"
#include "executor/stats/volume_figures.h"

namespace minion::executor::stats {
namespace {

PodReference reference_to(const PodWorker& worker) {
  const kube::Meta& meta = worker.desired().pod->meta;
  return {meta.ns, meta.name, meta.uid};
}

// A pod and the one that replaces it may share a name. The name then means the one that stays.
std::set<kube::Uid> owners_of_names(const PodManager& pods) {
  std::map<std::string, const DesiredPod*> by_name;
  for (const auto& [uid, worker] : pods.workers()) {
    const DesiredPod*& owner = by_name[worker.desired().pod->meta.key()];
    if (owner == nullptr || owner->stop) owner = &worker.desired();
  }
  std::set<kube::Uid> owners;
  for (const auto& [name, owner] : by_name) owners.insert(owner->pod->meta.uid);
  return owners;
}

ContainerStats describe_container(const Container& container) {
  const ContainerIdentity& identity = container.identity;
  // Queries take an empty image for the mark of a pod's own row.
  return {.name = identity.is_sandbox() ? "" : identity.name,
          .id = container.id.str(),
          .image = identity.image.empty() ? container.image_id : identity.image,
          .sample = {.started = container.started}};
}

std::vector<PodPlaces> places_of_running_pods(const PodManager& pods) {
  const Runtime& runtime = pods.node().runtime;
  const std::set<kube::Uid> owners = owners_of_names(pods);
  std::vector<PodPlaces> all;
  for (const auto& [uid, worker] : pods.workers()) {
    PodPlaces places{reference_to(worker), !owners.contains(uid),
                     worker.desired().pod->spec.host_network,
                     worker.status().start_time.value_or(WallTime::max())};
    for (const Container& container : runtime.observed().of(uid)) {
      if (container.state == Container::State::kRunning) {
        places.started = std::min(places.started, container.started);
        places.running.push_back({describe_container(container), runtime.locate(container.id)});
      } else if (container.oom_killed) {
        places.oom_killed.push_back(describe_container(container));
        places.oom_killed.back().sample.cgroup = runtime.locate(container.id).cgroup;
      }
    }
    if (!places.running.empty()) all.push_back(std::move(places));
  }
  return all;
}

}  // namespace

struct Collector::Parts {
  std::shared_ptr<eviction::HostGauges> gauges;
  Result<cgroups::Layout> layout;
  DiskFigures disks;
  VolumeFigures volumes;
  // Many requests at once must not take many threads, nor compute rates out of order.
  Semaphore reading_kernel{1};
};

Collector::Collector(std::string node_name, const PodManager& pods, eviction::DiskMonitor& disks,
                     std::shared_ptr<eviction::HostGauges> gauges)
    : node_name_(std::move(node_name)),
      pods_(pods),
      parts_(new Parts{gauges, cgroups::read_layout(), {pods, disks, gauges}, {pods, gauges}}) {}

Collector::~Collector() = default;

Task<Result<NodeStats>> Collector::read(Detail detail) {
  Result<NodeStats> node = co_await read_kernel(detail != Detail::kCpuAndMemory);
  if (!node) co_return fail(node.error(), "reading the usage figures");
  node->name = node_name_;
  node->machine_id = pods_.node().machine.machine_id;
  node->boot_id = pods_.node().machine.boot_id;
  if (detail == Detail::kCpuAndMemory) co_return node;

  co_await parts_->disks.add_to(*node);
  if (detail == Detail::kContainers) co_return node;

  co_await parts_->volumes.add_to(*node);
  node->images = co_await parts_->disks.size_of_images();
  if (const auto pids = parts_->gauges->pids("")) {
    node->pids = NodeStats::Pids{pids->capacity, pids->capacity - pids->available};
  }
  co_return node;
}

Task<Result<NodeStats>> Collector::read_kernel(bool detailed) {
  const auto permit = co_await parts_->reading_kernel.acquire();
  auto reading = compute_in_background<NodeStats>(
      pods_.node().loop, [layout = parts_->layout, pods = places_of_running_pods(pods_), detailed] {
        return read_kernel_figures(layout ? &*layout : nullptr, pods, detailed);
      });
  Result<NodeStats> node = co_await reading;
  if (node) add_rates(*node);
  co_return node;
}

void Collector::add_rates(NodeStats& node) {
  std::map<std::string, CpuRate> earlier = std::exchange(rates_, {});
  const auto add = [&](const std::string& key, Sample& sample) {
    sample.nanocores = (rates_[key] = earlier[key]).nanocores(sample);
  };
  if (node.machine) add("", node.machine->sample);
  for (PodStats& each : node.pods) {
    add(each.pod.uid.str(), each.total);
    for (ContainerStats& container : each.containers) {
      if (!container.is_sandbox()) add(container.id, container.sample);
    }
  }
}

Task<ClaimStats> Collector::read_claims() {
  return parts_->volumes.read_claims();
}

std::vector<PodProbeStats> Collector::probes() const {
  std::vector<PodProbeStats> all;
  for (const kube::Uid& uid : owners_of_names(pods_)) {
    const PodWorker& worker = *pods_.find(uid);
    if (worker.probe_counts().empty() || kube::is_terminal(worker.status().phase)) continue;
    all.push_back({reference_to(worker), worker.probe_counts()});
  }
  return all;
}

}  // namespace minion::executor::stats
