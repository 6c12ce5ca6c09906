#include "scheduler/model/trim.h"

#include "common/contract/names.h"

namespace minion::scheduler {
namespace {

constexpr std::size_t kLongestForeignAnnotation = 1024;

// clear() would keep the memory.
template <class... T>
void release_all(T&... values) {
  (std::exchange(values, T()), ...);
}

}  // namespace

void drop_long_annotations(kube::Meta& meta) {
  std::erase_if(meta.annotations, [](const auto& annotation) {
    return annotation.second.size() > kLongestForeignAnnotation &&
           !annotation.first.starts_with(contract::kPrefix);
  });
}

void drop_bulk(Pod& pod) {
  drop_long_annotations(pod.meta);
  kube::PodSpec& spec = pod.spec;
  release_all(spec.ephemeral_containers, spec.host_aliases, spec.dns_config, spec.pull_secrets);
  for (kube::Container& each : spec.containers) {
    release_all(each.command, each.args, each.env, each.env_from, each.mounts, each.devices,
                each.checks);
  }
  for (kube::ContainerStatus& each : pod.status.containers) release_all(each.mounts, each.user);
  for (kube::Volume& volume : spec.volumes) {
    if (auto* files = std::get_if<kube::ProjectedVolume>(&volume.source)) release_all(files->parts);
  }
}

}  // namespace minion::scheduler
