#include "executor/runtime/cache.h"

#include <algorithm>
#include <set>

namespace minion::executor {

ContainerCache::ContainerCache(docker::Client& docker, Instance instance, Hooks hooks)
    : docker_(docker), instance_(std::move(instance)), hooks_(std::move(hooks)) {}

const Record* ContainerCache::find(const ContainerId& id) const {
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : &found->second;
}

std::vector<kube::Uid> ContainerCache::pods() const {
  std::set<kube::Uid> pods;
  for (const auto& [id, record] : records_) pods.insert(record.container.identity.pod_uid);
  return {pods.begin(), pods.end()};
}

std::vector<Container> ContainerCache::containers(const kube::Uid& pod) const {
  std::vector<Container> found;
  for (const auto& [id, record] : records_) {
    if (record.container.identity.pod_uid == pod) found.push_back(record.container);
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const Container& a, const Container& b) { return a.created < b.created; });
  return found;
}

std::shared_ptr<ContainerCache::Questions> ContainerCache::questions_about(const ContainerId& id) {
  std::erase_if(open_questions_, [](const auto& entry) { return entry.second.expired(); });
  auto questions = open_questions_[id].lock();
  if (!questions) open_questions_[id] = questions = std::make_shared<Questions>();
  return questions;
}

Task<Result<>> ContainerCache::refresh(ContainerId id) {
  const auto questions = questions_about(id);
  const int number = ++questions->asked;
  const auto details = co_await docker_.inspect(id.str());
  if (!details) co_return fail(details.error(), "inspecting container {:.12}", id.str());
  if (number < questions->answered) co_return Result<>();
  questions->answered = number;

  std::optional<Record> record;
  if (*details) record = read_record(**details);
  record ? keep(std::move(*record)) : drop(id);
  co_return Result<>();
}

Task<Result<>> ContainerCache::synchronise(Depth depth) {
  const auto listed = co_await docker_.list(select_instance(instance_));
  if (!listed) co_return fail(listed.error(), "listing containers");

  std::set<ContainerId> doubtful;
  for (const auto& [id, record] : records_) doubtful.insert(id);
  for (const docker::ContainerSummary& summary : *listed) {
    const ContainerId id(summary.id);
    const Record* known = find(id);
    if (known == nullptr) {
      if (decode_labels(summary)) doubtful.insert(id);
    } else if (depth == Depth::kDifferences && summary.status == known->docker_status) {
      doubtful.erase(id);
    }
  }
  for (const ContainerId& id : doubtful) {
    const auto refreshed = co_await refresh(id);
    if (!refreshed) co_return refreshed;
  }
  co_return Result<>();
}

void ContainerCache::keep(Record record) {
  hooks_.inspected(record);
  Record& kept = records_[record.container.id];
  const bool changed = kept.container != record.container;
  kept = std::move(record);
  if (changed) hooks_.changed(kept.container.identity.pod_uid);
}

void ContainerCache::drop(const ContainerId& id) {
  if (const auto node = records_.extract(id)) {
    hooks_.removed(node.mapped());
    hooks_.changed(node.mapped().container.identity.pod_uid);
  }
}

}  // namespace minion::executor
