#include "executor/api/pod_record.h"

#include <algorithm>

#include "common/base/backoff.h"

namespace minion::executor {

bool shows_status(const kube::PodStatus& stored, const kube::PodStatus& wanted) {
  kube::PodStatus rest = stored;
  rest.conditions = wanted.conditions;
  if (stored.find_condition(kube::kResizePending) != nullptr &&
      wanted.find_condition(kube::kResizePending) == nullptr) {
    return false;
  }
  return rest == wanted && std::all_of(wanted.conditions.begin(), wanted.conditions.end(),
                                       [&](const kube::Condition& condition) {
                                         const auto* found = stored.find_condition(condition.type);
                                         return found != nullptr && *found == condition;
                                       });
}

PodRecord::PodRecord(kube::Client& client, log::Trouble& trouble, Callback on_progress)
    : client_(client), trouble_(trouble), on_progress_(std::move(on_progress)) {}

void PodRecord::want(Wanted wanted) {
  wanted_ = std::move(wanted);
  if (!job_.running() && !up_to_date()) job_ = Job(client_.loop(), catch_up());
}

PodRecord::Write PodRecord::next_write() const {
  if (!wanted_.object || wanted_.object->meta.uid == gone_) return Write::kNone;
  const kube::Meta& meta = wanted_.object->meta;
  if (wanted_.begin_deletion && !meta.deletion_time && deletion_begun_ != meta.uid) {
    return Write::kBeginDeletion;
  }
  // After a write of ours, the watch's older copy says nothing about what is stored.
  const bool stored = written_over_ == meta.resource_version
                          ? written_ == wanted_.status
                          : shows_status(wanted_.object->status, wanted_.status);
  if (!stored) return Write::kStatus;
  return wanted_.finish_deletion ? Write::kFinishDeletion : Write::kNone;
}

Task<> PodRecord::catch_up() {
  Backoff backoff(250ms, 10s);
  Random random = Random::from_entropy();
  for (Write write = next_write(); write != Write::kNone; write = next_write()) {
    const Wanted sent = wanted_;
    const kube::Meta& meta = sent.object->meta;
    const auto answer = co_await send(write);
    const int refusal = answer ? 0 : answer.error().http_status;
    // Each write names the UID, so a new pod of the same name gives a conflict or an invalid field.
    const bool replaced =
        refusal == 409
            ? write != Write::kStatus
            : refusal == 422 && answer.error().message.find("metadata.uid") != std::string::npos;
    if (refusal == 404 || replaced || (answer && write == Write::kFinishDeletion)) {
      gone_ = meta.uid;
    } else if (answer && write == Write::kBeginDeletion) {
      deletion_begun_ = meta.uid;
    } else if (answer || (refusal == 422 && write == Write::kStatus)) {
      if (!answer) log::error("pod {}: status refused: {}", meta.key(), answer.error().message);
      written_ = sent.status;
      written_over_ = meta.resource_version;
    } else {
      if (!kube::is_connection_failure(answer.error())) {
        trouble_.report(
            fmt::format("cannot update pod {}: {}", meta.key(), answer.error().message));
      }
      co_await sleep(client_.loop(), backoff.next(random));
      continue;
    }
    trouble_.clear();
    on_progress_();
  }
}

Task<Result<Json>> PodRecord::send(Write write) {
  const kube::Meta& meta = wanted_.object->meta;
  const Json same_pod = Json::object({{"uid", meta.uid.str()}});
  if (write == Write::kStatus) {
    return client_.patch(
        kube::pod_path(meta) + "/status", kube::PatchType::kStrategic,
        Json::object({{"metadata", same_pod}, {"status", encode_status_patch(wanted_.status)}}));
  }
  const Duration grace = write == Write::kBeginDeletion ? *wanted_.begin_deletion : Duration();
  return client_.remove(
      kube::pod_path(meta),
      Json::object({{"gracePeriodSeconds", std::chrono::ceil<std::chrono::seconds>(grace).count()},
                    {"preconditions", same_pod}}));
}

}  // namespace minion::executor
