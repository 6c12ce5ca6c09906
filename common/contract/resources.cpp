#include "common/contract/resources.h"

#include <algorithm>

#include "common/contract/bounds.h"

namespace minion::contract {
namespace {

constexpr CpuAndMemory kSmallestTask{Millicpu(10), mebibytes(32)};

// Kubernetes reads a limit of zero as none.
template <class T>
std::optional<T> if_positive(std::optional<T> limit) {
  return limit && limit->count > 0 ? limit : std::nullopt;
}

// One resource, which is CPU or memory, of one pod.
template <class T>
class Resource {
 public:
  using Field = std::optional<T> kube::ResourceList::*;

  Resource(const kube::PodSpec& pod, Field field, T default_request, std::optional<T> default_limit)
      : pod_(pod),
        field_(field),
        default_request_(std::min(default_request, default_limit.value_or(default_request))),
        default_limit_(default_limit) {}

  T request_of(const kube::Container& container) const {
    const bool pod_pays = container.role == kube::Container::Role::kEphemeral || own_request();
    return (container.requests.*field_).value_or(pod_pays ? T() : default_request_);
  }

  std::optional<T> limit_of(const kube::Container& container) const {
    if (const auto named = if_positive(container.limits.*field_)) return named;
    if (own_limit() || !default_limit_ || container.role == kube::Container::Role::kEphemeral) {
      return own_limit();
    }
    return std::max({*default_limit_, request_of(container), own_request().value_or(T())});
  }

  T pod_request() const {
    const auto request = [this](const kube::Container& container) { return request_of(container); };
    return (own_request() ? *own_request() : kube::peak<T>(pod_, request)) + overhead();
  }

  // `least` is the lowest limit that a container can be given.
  std::optional<T> pod_limit(T least) const {
    if (own_limit()) return std::max(*own_limit(), least) + overhead();
    bool all_limited = !pod_.containers.empty();
    const T sum = kube::peak<T>(pod_, [&](const kube::Container& container) {
      const std::optional<T> limit = limit_of(container);
      all_limited = all_limited && limit;
      return std::max(limit.value_or(T()), least);
    });
    return all_limited ? std::optional(sum + overhead()) : std::nullopt;
  }

 private:
  std::optional<T> own_request() const { return pod_.resources.requests.*field_; }
  std::optional<T> own_limit() const { return if_positive(pod_.resources.limits.*field_); }
  T overhead() const { return (pod_.overhead.*field_).value_or(T()); }

  const kube::PodSpec& pod_;
  Field field_;
  T default_request_;
  std::optional<T> default_limit_;
};

Resource<Millicpu> cpu_of(const kube::PodSpec& pod, const Defaults& defaults) {
  return {pod, &kube::ResourceList::cpu, defaults.requests.cpu, defaults.limits.cpu};
}

Resource<Bytes> memory_of(const kube::PodSpec& pod, const Defaults& defaults) {
  return {pod, &kube::ResourceList::memory, defaults.requests.memory, defaults.limits.memory};
}

// A quarter is added for inodes.
Bytes memory_volumes_cost(const kube::PodSpec& pod, const Defaults& defaults) {
  Bytes total;
  for (const kube::Volume& volume : pod.volumes) {
    const auto* empty = std::get_if<kube::EmptyDirVolume>(&volume.source);
    if (empty == nullptr || !empty->in_memory) continue;
    const Bytes size = memory_volume_size(pod, *empty, defaults).value_or(Bytes());
    total += size + Bytes(size.count / 4);
  }
  return total;
}

// A count of an extended resource, whose sums saturate.
struct Units : Amount<Units> {};

Units units_in(const kube::ResourceList& list, const std::string& name) {
  const auto found = list.extended.find(name);
  return {found != list.extended.end() ? found->second : 0};
}

}  // namespace

CpuAndMemory larger(CpuAndMemory a, CpuAndMemory b) {
  return {std::max(a.cpu, b.cpu), std::max(a.memory, b.memory)};
}

CpuAndMemory smaller(CpuAndMemory a, CpuAndMemory b) {
  return {std::min(a.cpu, b.cpu), std::min(a.memory, b.memory)};
}

CpuAndMemory shortfall(CpuAndMemory wanted, CpuAndMemory held) {
  return larger({wanted.cpu - held.cpu, wanted.memory - held.memory}, {});
}

Json encode_size(CpuAndMemory size) {
  return Json::object({{"millicpu", size.cpu.count}, {"bytes", size.memory.count}});
}

CpuAndMemory decode_size(JsonView json) {
  return {Millicpu(json["millicpu"].integer()), Bytes(json["bytes"].integer())};
}

Defaults Defaults::without_task_limits() const {
  return {
      requests, {limits.cpu.value_or(requests.cpu), limits.memory.value_or(requests.memory)}, true};
}

Resources container_resources(const kube::PodSpec& pod, const kube::Container& container,
                              const Defaults& defaults) {
  const auto cpu = cpu_of(pod, defaults);
  const auto memory = memory_of(pod, defaults);
  return {{cpu.request_of(container), memory.request_of(container)},
          {cpu.limit_of(container), memory.limit_of(container)}};
}

Resources pod_resources(const kube::PodSpec& pod, const Defaults& defaults) {
  const auto cpu = cpu_of(pod, defaults);
  const auto memory = memory_of(pod, defaults);
  return {{cpu.pod_request(), memory.pod_request()},
          {cpu.pod_limit(Millicpu()), memory.pod_limit(kLeastContainerMemory)}};
}

CpuAndMemory task_size(const kube::PodSpec& pod, const Defaults& defaults) {
  constexpr std::int64_t kMostMebibytes = INT64_MAX >> 20;
  const auto [requests, limits] = pod_resources(pod, defaults);
  CpuAndMemory size = requests;
  if (defaults.capped_by_tasks) {
    size = larger(size, {limits.cpu.value_or(Millicpu()),
                         limits.memory.value_or(Bytes()) + memory_volumes_cost(pod, defaults)});
  }
  size.memory =
      mebibytes(std::min((size.memory + kPodOverhead).mebibytes_rounded_up(), kMostMebibytes));
  return larger(size, kSmallestTask);
}

kube::ResourceList other_requests(const kube::PodSpec& pod) {
  const auto storage = [](const kube::Container& container) {
    return container.requests.ephemeral_storage.value_or(Bytes());
  };
  kube::ResourceList total{.ephemeral_storage = kube::peak<Bytes>(pod, storage) +
                                                pod.overhead.ephemeral_storage.value_or(Bytes()),
                           .extended = pod.overhead.extended};
  for (const kube::Container& container : pod.containers) {
    total.extended.insert(container.requests.extended.begin(), container.requests.extended.end());
  }
  for (auto& entry : total.extended) {
    const auto units = [&](const kube::Container& container) {
      return units_in(container.requests, entry.first);
    };
    entry.second = (kube::peak<Units>(pod, units) + units_in(pod.overhead, entry.first)).count;
  }
  std::erase_if(total.extended, [](const auto& entry) { return entry.second <= 0; });
  return total;
}

std::optional<Bytes> memory_volume_size(const kube::PodSpec& pod,
                                        const kube::EmptyDirVolume& volume,
                                        const Defaults& defaults) {
  const std::optional<Bytes> most = pod_resources(pod, defaults).limits.memory;
  if (!most || !volume.size_limit) return most ? most : volume.size_limit;
  return std::min(*most, *volume.size_limit);
}

}  // namespace minion::contract
