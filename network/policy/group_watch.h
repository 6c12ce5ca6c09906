// The members of the address groups that this node needs, and of no others.
#pragma once

#include "common/kube/informer.h"
#include "network/policy/scripts.h"

namespace minion::network {

class GroupWatch {
 public:
  GroupWatch(kube::Client& client, Callback on_change);

  void want(const std::set<GroupId>& groups);

  // Whether all that are wanted have been listed.
  bool is_current() const;
  // When it will no longer be worth waiting for one that is wanted and has not come. It is in the
  // past if there is none.
  TimePoint awaited_until() const;

  GroupSize size_of(const GroupId& group) const;
  MembersPointer members_of(const GroupId& group);

 private:
  // A selector cannot be changed, so groups that are wanted later get another watch.
  struct Part {
    std::set<GroupId> groups;
    std::unique_ptr<kube::Informer<Shard>> shards;
  };

  void watch(std::set<GroupId> groups);
  const Part* part_that_has(const GroupId& group) const;
  std::vector<const Shard*> shards_of(const GroupId& group) const;

  kube::Client& client_;
  Callback on_change_;
  std::map<GroupId, TimePoint> wanted_since_;
  std::vector<Part> parts_;  // The oldest first.
  std::map<GroupId, MembersPointer> members_;
};

}  // namespace minion::network
