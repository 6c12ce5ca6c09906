#include "executor/runtime/cache.h"

#include <algorithm>
#include <set>

#include "common/base/within.h"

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
  if (const auto doubt = unanswered_.extract(id)) hooks_.changed(doubt.mapped());

  std::optional<Record> record;
  if (*details) record = read_record(**details);
  record ? keep(std::move(*record)) : drop(id);
  co_return Result<>();
}

Task<Result<>> ContainerCache::synchronise(Depth depth, Duration patience) {
  const auto listed = co_await docker_.list(select_instance(instance_));
  if (!listed) co_return fail(listed.error(), "listing containers");

  std::map<ContainerId, kube::Uid> doubtful = unanswered_;
  for (const auto& [id, record] : records_) doubtful[id] = record.container.identity.pod_uid;
  for (const docker::ContainerSummary& summary : *listed) {
    const ContainerId id(summary.id);
    const Record* known = find(id);
    if (known == nullptr) {
      if (const auto labels = decode_labels(summary)) doubtful[id] = labels->identity.pod_uid;
    } else if (depth == Depth::kDifferences && summary.status == known->docker_status &&
               !in_doubt(id)) {
      doubtful.erase(id);
    }
  }
  for (const auto& [id, pod] : doubtful) {
    auto asking = within(docker_.loop(), patience, refresh(id));
    const auto refreshed = co_await asking;
    if (refreshed && !*refreshed && !refreshed->error().as<docker::Refusal>()) co_return *refreshed;
    if (!refreshed || !*refreshed) unanswered_[id] = pod;
  }
  co_return Result<>();
}

bool ContainerCache::in_doubt(const kube::Uid& pod) const {
  return std::any_of(unanswered_.begin(), unanswered_.end(),
                     [&](const auto& entry) { return entry.second == pod; });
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
