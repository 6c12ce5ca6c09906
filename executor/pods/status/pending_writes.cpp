#include "executor/pods/status/pending_writes.h"

#include <algorithm>

namespace minion::executor {
namespace {

// Whether the stored status says all that `wanted` does. Others may add conditions of their own.
bool shows_status(const kube::PodStatus& stored, const kube::PodStatus& wanted) {
  kube::PodStatus rest = stored;
  rest.conditions = wanted.conditions;
  for (const std::string_view type : {kube::kResizePending, kube::kResizeInProgress}) {
    if (stored.find_condition(type) != nullptr && wanted.find_condition(type) == nullptr)
      return false;
  }
  return rest == wanted && std::all_of(wanted.conditions.begin(), wanted.conditions.end(),
                                       [&](const kube::Condition& condition) {
                                         const auto* found = stored.find_condition(condition.type);
                                         return found != nullptr && *found == condition;
                                       });
}

}  // namespace

PendingWrites::Write PendingWrites::next(const Wanted& wanted) const {
  if (!wanted.object || wanted.object->meta.uid == gone_) return Write::kNone;
  const kube::Meta& meta = wanted.object->meta;
  if (wanted.begin_deletion && !meta.deletion_time && deletion_begun_ != meta.uid) {
    return Write::kBeginDeletion;
  }
  // After a write of ours, the watch's older copy says nothing about what is stored.
  const bool stored = overwritten_.contains(meta.resource_version)
                          ? written_ == wanted.status
                          : shows_status(wanted.object->status, wanted.status);
  if (!stored) return Write::kStatus;
  return wanted.finish_deletion ? Write::kFinishDeletion : Write::kNone;
}

const std::string& PendingWrites::version(const kube::Meta& seen) const {
  return overwritten_.contains(seen.resource_version) ? latest_version_ : seen.resource_version;
}

void PendingWrites::note_done(Write write, const Wanted& sent, const std::string& new_version) {
  const kube::Meta& meta = sent.object->meta;
  if (write == Write::kFinishDeletion) return note_gone(sent);
  // A deletion has no precondition, so its answer may hide what others have written.
  if (write == Write::kBeginDeletion) {
    deletion_begun_ = meta.uid;
    return;
  }
  const std::string before = version(meta);
  if (!overwritten_.contains(meta.resource_version)) overwritten_.clear();
  overwritten_.insert(before);
  latest_version_ = new_version.empty() ? before : new_version;
  written_ = sent.status;
}

}  // namespace minion::executor
