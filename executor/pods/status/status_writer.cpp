#include "executor/pods/status/status_writer.h"

#include "common/base/backoff.h"
#include "common/base/strings.h"

namespace minion::executor {

StatusWriter::StatusWriter(kube::Client& client, log::ThrottledWarning& warning,
                           Callback on_progress)
    : client_(client), warning_(warning), on_progress_(std::move(on_progress)) {}

void StatusWriter::want(Wanted wanted) {
  if (wanted.object && wanted_.object && wanted.object != wanted_.object &&
      parse_integer(wanted.object->meta.resource_version) <=
          parse_integer(wanted_.object->meta.resource_version)) {
    // This copy is from a new list. After a restore of etcd it may lack what we have written.
    writes_ = {};
  }
  if (wanted.object != wanted_.object) newer_copy_.notify();
  wanted_ = std::move(wanted);
  if (!job_.running() && !up_to_date()) job_ = Job(client_.loop(), catch_up());
}

Task<> StatusWriter::catch_up() {
  Backoff backoff(250ms, 10s);
  Random random = client_.loop().make_random();
  for (Write write = writes_.next(wanted_); write != Write::kNone; write = writes_.next(wanted_)) {
    const Wanted sent = wanted_;
    const kube::Meta& meta = sent.object->meta;
    const auto answer = co_await send(write);
    const auto refusal = answer ? std::nullopt : answer.error().as<kube::Reason>();
    // Each write names the UID, so a new pod of the same name gives a conflict or an invalid field.
    const bool replaced = refusal == kube::Reason::kUidChanged ||
                          (refusal == kube::Reason::kConflict && write != Write::kStatus);
    if (refusal == kube::Reason::kNotFound || replaced) {
      writes_.note_gone(sent);
    } else if (answer || (refusal == kube::Reason::kInvalid && write == Write::kStatus)) {
      if (!answer)
        log::error("pod {} ({}): status refused: {}", meta.key(), meta.uid, answer.error().message);
      writes_.note_done(write, sent, answer ? kube::decode_meta(*answer).resource_version : "");
    } else if (refusal == kube::Reason::kConflict) {
      if (wanted_.object == sent.object) co_await newer_copy_.wait_at_most(client_.loop(), 10s);
      continue;
    } else {
      if (!kube::is_connection_failure(answer.error())) {
        warning_.report(
            fmt::format("cannot update pod {}: {}", meta.key(), answer.error().message));
      }
      co_await sleep(client_.loop(), backoff.next(random));
      continue;
    }
    warning_.clear();
    on_progress_();
  }
}

Task<Result<Json>> StatusWriter::send(Write write) {
  const kube::Meta& meta = wanted_.object->meta;
  const Json same_pod = Json::object({{"uid", meta.uid.str()}});
  if (write == Write::kStatus) {
    const Json same_copy = Json(same_pod).set("resourceVersion", writes_.version(meta));
    return client_.patch(
        kube::pod_path(meta) + "/status", kube::PatchType::kStrategic,
        Json::object({{"metadata", same_copy}, {"status", encode_status_patch(wanted_.status)}}));
  }
  const Duration grace = write == Write::kBeginDeletion ? *wanted_.begin_deletion : Duration();
  return client_.remove(
      kube::pod_path(meta),
      Json::object({{"gracePeriodSeconds", std::chrono::ceil<std::chrono::seconds>(grace).count()},
                    {"preconditions", same_pod}}));
}

}  // namespace minion::executor
