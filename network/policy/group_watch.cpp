#include "network/policy/group_watch.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::network {
namespace {

// With more, one new watch takes the place of them all.
constexpr std::size_t kMostWatches = 4;
constexpr Bytes kMostOfLargeShards = mebibytes(4);
// The scheduler learns of a new group when the nodes do, and publishes it a moment later.
constexpr Duration kTimeToPublish = 1s;
constexpr Duration kOverdue = 30s;

Bytes size_of_shard(const Shard& shard) {
  return Bytes(static_cast<std::int64_t>(shard.members.size() * sizeof(Address)));
}

Shard without_members(const Shard& shard) {
  return {.meta = shard.meta, .group = shard.group, .complete = false};
}

}  // namespace

GroupWatch::GroupWatch(kube::Client& client, Callback on_change)
    : client_(client), on_change_(std::move(on_change)) {}

void GroupWatch::want(const std::set<GroupId>& groups) {
  const auto is_unwanted = [&](const auto& entry) { return !groups.contains(entry.first); };
  std::erase_if(wanted_since_, is_unwanted);
  std::erase_if(members_, is_unwanted);
  std::set<GroupId> unwatched;
  std::set<const Part*> in_use;
  for (const GroupId& group : groups) {
    wanted_since_.try_emplace(group, client_.loop().now());
    in_use.insert(part_that_has(group));
    const auto has_it = [&](const Part& part) { return part.groups.contains(group); };
    if (std::ranges::none_of(parts_, has_it)) unwatched.insert(group);
  }
  std::vector<Part> kept;
  for (Part& part : parts_) {
    if (in_use.contains(&part) || (!part.shards->synced() && !groups.empty())) {
      kept.push_back(std::move(part));
    }
  }
  parts_ = std::move(kept);
  if (unwatched.empty() || parts_.size() > kMostWatches) return;
  watch(parts_.size() < kMostWatches ? unwatched : groups);
}

void GroupWatch::watch(std::set<GroupId> groups) {
  std::vector<std::string> ids;
  for (const GroupId& group : groups) ids.push_back(group.str());
  const kube::Query query{.path = shards_path(),
                          .label_selector = fmt::format("{} in ({})", kGroupLabel, join(ids, ",")),
                          .page_size = 500};
  auto shards = std::make_unique<kube::Informer<Shard>>(
      client_, query, decode_shard,
      [this](const auto& before, const auto& after) {
        const GroupId& group = (after ? after : before)->group;
        members_.erase(group);
        if (wanted_since_.contains(group)) on_change_();
      },
      [this, groups] {
        for (const GroupId& group : groups) members_.erase(group);
        on_change_();
      });
  shards->bound(kMostOfLargeShards, size_of_shard, without_members);
  parts_.push_back({std::move(groups), std::move(shards)});
}

const GroupWatch::Part* GroupWatch::part_that_has(const GroupId& group) const {
  const auto newest = std::find_if(parts_.rbegin(), parts_.rend(), [&](const Part& part) {
    return part.shards->synced() && part.groups.contains(group);
  });
  return newest != parts_.rend() ? &*newest : nullptr;
}

std::vector<const Shard*> GroupWatch::shards_of(const GroupId& group) const {
  std::vector<const Shard*> found;
  const Part* part = part_that_has(group);
  if (part == nullptr) return found;
  const std::string prefix = shard_key_prefix(group);
  const auto& all = part->shards->objects();
  for (auto each = all.lower_bound(prefix); each != all.end() && each->first.starts_with(prefix);
       ++each) {
    found.push_back(each->second.get());
  }
  return found;
}

bool GroupWatch::is_current() const {
  return std::ranges::all_of(
      wanted_since_, [this](const auto& entry) { return part_that_has(entry.first) != nullptr; });
}

TimePoint GroupWatch::awaited_until() const {
  TimePoint until;
  for (const auto& [group, since] : wanted_since_) {
    // That one exists only during a change of mode.
    const bool has_come = group == group_of_other_networks() ? part_that_has(group) != nullptr
                                                             : !shards_of(group).empty();
    if (!has_come) until = std::max(until, since + kTimeToPublish);
  }
  return until;
}

GroupSize GroupWatch::size_of(const GroupId& group) const {
  const std::vector<const Shard*> shards = shards_of(group);
  GroupSize size;
  for (const Shard* shard : shards) {
    size.members += shard->members.size();
    if (!shard->complete) size.problem = "the policies select too many; have them select fewer";
  }
  const auto since = wanted_since_.find(group);
  if (shards.empty() && since != wanted_since_.end() &&
      since->second + kOverdue <= client_.loop().now()) {
    size.problem = "their addresses have not come; see that minion-scheduler runs and is healthy";
    for (const Part& part : parts_) {
      if (!part.shards->problem().empty()) size.problem = part.shards->problem();
    }
  }
  return size;
}

MembersPointer GroupWatch::members_of(const GroupId& group) {
  MembersPointer& known = members_[group];
  if (known) return known;
  Members members;
  for (const Shard* shard : shards_of(group)) {
    members.insert(members.end(), shard->members.begin(), shard->members.end());
  }
  if (!has_ports(group)) {
    for (Address& member : members) member.port = 0;
  }
  std::ranges::sort(members);
  members.erase(std::unique(members.begin(), members.end()), members.end());
  known = std::make_shared<const Members>(std::move(members));
  return known;
}

}  // namespace minion::network
