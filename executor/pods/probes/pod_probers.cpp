#include "executor/pods/probes/pod_probers.h"

#include <set>

namespace minion::executor {

void PodProbers::update(const PodPointer& pod, const std::vector<Container>& containers,
                        const std::string& pod_ip) {
  std::set<ContainerId> probed;
  for (const Container& container : containers) {
    const kube::Container* spec = pod->spec.find_container(container.identity.name);
    if (container.state != Container::State::kRunning || spec == nullptr || !spec->checks.any()) {
      continue;
    }
    probed.insert(container.id);
    probers_.try_emplace(container.id, node_, journal_, counts_, pod, container, pod_ip,
                         on_change_);
  }
  std::erase_if(probers_, [&](const auto& entry) { return !probed.contains(entry.first); });
  journal_.forget_all_but(containers);
}

void PodProbers::begin_stop() {
  for (auto& [id, prober] : probers_) prober.begin_stop();
}

bool PodProbers::any_post_start_runs() const {
  return std::ranges::any_of(probers_,
                             [](const auto& entry) { return entry.second.post_start_runs(); });
}

Prober* PodProbers::find(const ContainerId& container) {
  const auto found = probers_.find(container);
  return found != probers_.end() ? &found->second : nullptr;
}

}  // namespace minion::executor
