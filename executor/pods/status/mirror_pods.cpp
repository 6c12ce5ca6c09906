#include "executor/pods/status/mirror_pods.h"

#include "common/base/backoff.h"
#include "static-pods/node_pod.h"

namespace minion::executor {

MirrorPods::MirrorPods(kube::Client& client, const kube::Informer<kube::Pod>& pods,
                       std::string node_name)
    : client_(client), api_pods_(pods), node_name_(std::move(node_name)) {}

void MirrorPods::want(StaticPods pods, kube::Uid node_uid) {
  wanted_ = std::move(pods);
  node_uid_ = std::move(node_uid);
  if (outdated().empty() && missing().empty()) {
    job_.cancel();
    warning_.clear();
  } else if (!job_.running()) {
    job_ = Job(client_.loop(), catch_up());
  }
}

bool MirrorPods::is_outdated(const kube::Pod& mirror) const {
  const auto pod = wanted_.find(kube::Uid(mirror.meta.annotation(kube::kMirrorAnnotation)));
  // A mirror is also replaced if somebody is deleting it, or if it is in a terminal phase while its
  // static pod runs, since a terminal phase cannot be taken back.
  return pod == wanted_.end() || mirror.meta.deletion_time ||
         (kube::is_terminal(mirror.status.phase) && !pod->second.finished);
}

std::vector<kube::Meta> MirrorPods::outdated() const {
  std::vector<kube::Meta> found;
  for (const auto& [key, pod] : api_pods_.objects()) {
    if (pod->is_mirror() && is_outdated(*pod)) found.push_back(pod->meta);
  }
  return found;
}

std::vector<MirrorPods::StaticPod> MirrorPods::missing() const {
  std::vector<StaticPod> found;
  for (const auto& [uid, pod] : wanted_) {
    // The API server insists that a mirror's owner is its Node, so the Node's UID must be known.
    if (pod.manifest && !node_uid_.empty() && !api_pods_.find(pod.key)) found.push_back(pod);
  }
  return found;
}

// Ends by being cancelled, once the watch shows what is wanted.
Task<> MirrorPods::catch_up() {
  Backoff backoff(500ms, 30s);
  Random random = client_.loop().make_random();
  for (;;) {
    const bool succeeded = co_await write_once();
    if (succeeded) warning_.clear();
    co_await sleep(client_.loop(), backoff.next(random));
  }
}

Task<bool> MirrorPods::write_once() {
  bool succeeded = true;
  const auto check = [&](const Result<Json>& answer, const std::string& key,
                         kube::Reason harmless) {
    if (answer || answer.error().is(harmless) || answer.error().is(kube::Reason::kConflict)) return;
    succeeded = false;
    if (kube::is_connection_failure(answer.error())) return;
    warning_.report(
        fmt::format("cannot update the mirror of static pod {}, which runs all the same: {}", key,
                    answer.error().message));
  };
  const std::vector<kube::Meta> to_delete = outdated();
  for (const kube::Meta& mirror : to_delete) {
    const Json options = Json::object(
        {{"gracePeriodSeconds", 0}, {"preconditions", Json::object({{"uid", mirror.uid.str()}})}});
    const auto answer = co_await client_.remove(kube::pod_path(mirror), options);
    check(answer, mirror.key(), kube::Reason::kNotFound);
  }
  const std::vector<StaticPod> to_create = missing();
  for (const StaticPod& pod : to_create) {
    const Json body = static_pods::mirror_pod(*pod.manifest, node_name_, node_uid_);
    const std::string path = kube::object_path("api/v1", "pods", kube::decode_meta(body).ns);
    const auto answer = co_await client_.create(path, body);
    check(answer, pod.key, kube::Reason::kConflict);
  }
  co_return succeeded;
}

}  // namespace minion::executor
