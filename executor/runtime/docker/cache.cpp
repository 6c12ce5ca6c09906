#include "executor/runtime/docker/cache.h"

#include <algorithm>
#include <set>

#include "common/base/within.h"

namespace minion::executor::docker {

ContainerCache::ContainerCache(api::Client& docker, Instance instance, Hooks hooks)
    : docker_(docker), instance_(std::move(instance)), hooks_(std::move(hooks)) {}

const ContainerRecord* ContainerCache::find(const ContainerId& id) const {
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : &found->second.record;
}

std::vector<const ContainerRecord*> ContainerCache::records_of(const kube::Uid& pod) const {
  std::vector<const ContainerRecord*> records;
  for (const Container& container : index_.of(pod)) records.push_back(find(container.id));
  return records;
}

std::shared_ptr<ContainerCache::Inspections> ContainerCache::inspections_of(const ContainerId& id) {
  std::erase_if(under_way_, [](const auto& entry) { return entry.second.expired(); });
  auto inspections = under_way_[id].lock();
  if (!inspections) under_way_[id] = inspections = std::make_shared<Inspections>();
  return inspections;
}

Task<Result<>> ContainerCache::refresh(ContainerId id) {
  const auto inspections = inspections_of(id);
  const int number = ++inspections->begun;
  const auto details = co_await docker_.inspect(id.str());
  if (!details) co_return fail(details.error(), "inspecting container {:.12}", id.str());
  if (number < inspections->answered) co_return Result<>();
  inspections->answered = number;
  if (const auto doubt = unanswered_.extract(id)) hooks_.changed(doubt.mapped());

  std::optional<ContainerRecord> record;
  if (*details) record = read_record(**details);
  record ? keep(std::move(*record), (*details)->status) : drop(id);
  co_return Result<>();
}

Task<Result<>> ContainerCache::synchronise(Depth depth, Duration timeout) {
  std::set<ContainerId> unchanged;
  const api::Client::IsWanted is_new = [&](std::string_view id, std::string_view status) {
    const auto known = entries_.find(ContainerId(std::string(id)));
    if (known == entries_.end()) return true;
    if (depth == Depth::kDifferences && status == known->second.status)
      unchanged.insert(known->first);
    return false;
  };
  const auto listed = co_await docker_.list(select_instance(instance_), is_new);
  if (!listed) co_return fail(listed.error(), "listing containers");

  std::map<ContainerId, kube::Uid> doubtful = unanswered_;
  for (const auto& [id, entry] : entries_) {
    if (!unchanged.contains(id)) doubtful[id] = entry.record.container.identity.pod_uid;
  }
  for (const api::ContainerSummary& summary : *listed) {
    if (const auto labels = labels_of(summary))
      doubtful[ContainerId(summary.id)] = labels->identity.pod_uid;
  }
  for (const auto& [id, pod] : doubtful) {
    auto asking = within(docker_.loop(), timeout, refresh(id));
    const auto refreshed = co_await asking;
    if (refreshed && !*refreshed && !refreshed->error().as<api::Refusal>()) co_return *refreshed;
    if (!refreshed || !*refreshed) unanswered_[id] = pod;
  }
  co_return Result<>();
}

bool ContainerCache::in_doubt(const kube::Uid& pod) const {
  return std::any_of(unanswered_.begin(), unanswered_.end(),
                     [&](const auto& entry) { return entry.second == pod; });
}

void ContainerCache::keep(ContainerRecord record, std::string status) {
  hooks_.inspected(record);
  Entry& entry = entries_[record.container.id];
  entry = {std::move(record), std::move(status)};
  const Container& container = entry.record.container;
  if (index_.put(container)) hooks_.changed(container.identity.pod_uid);
}

void ContainerCache::drop(const ContainerId& id) {
  const auto removed = entries_.extract(id);
  if (!removed) return;
  const ContainerRecord& record = removed.mapped().record;
  index_.remove(record.container.identity.pod_uid, id);
  hooks_.removed(record);
  hooks_.changed(record.container.identity.pod_uid);
}

}  // namespace minion::executor::docker
