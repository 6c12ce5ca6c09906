#include "scheduler/shell/pod_writer.h"

#include "common/base/backoff.h"
#include "common/contract/names.h"

namespace minion::scheduler {
namespace {

constexpr std::size_t kWritesAtOnce = 16;
constexpr const char* kDisruptionTarget = "DisruptionTarget";

enum class BindError { kPodUnavailable };  // Trying the binding again cannot help.

bool is_invalid(const Error& error) {
  return error.is(kube::Reason::kInvalid) || error.is(kube::Reason::kUidChanged);
}

Json encode_binding(const action::Bind& bind) {
  const kube::Meta& meta = bind.pod->meta;
  return Json::object({{"apiVersion", "v1"},
                       {"kind", "Binding"},
                       {"metadata", Json::object({{"name", meta.name},
                                                  {"uid", meta.uid.str()},
                                                  {"annotations", bind.annotations}})},
                       {"target", Json::object({{"kind", "Node"}, {"name", bind.node}})}});
}

Json encode_eviction(const kube::Meta& pod, const Json& delete_options) {
  return Json::object({{"apiVersion", "policy/v1"},
                       {"kind", "Eviction"},
                       {"metadata", Json::object({{"namespace", pod.ns}, {"name", pod.name}})},
                       {"deleteOptions", delete_options}});
}

Json encode_preempted(const kube::Meta& pod, const std::string& message) {
  const Json condition = Json::object({{"type", kDisruptionTarget},
                                       {"status", "True"},
                                       {"reason", "PreemptionByScheduler"},
                                       {"message", message},
                                       {"lastTransitionTime", format_time(WallClock::now())},
                                       {"observedGeneration", pod.generation}});
  return Json::object({{"metadata", Json::object({{"uid", pod.uid.str()}})},
                       {"status", Json::object({{"conditions", Json::array({condition})}})}});
}

kube::PodStatus failed_status(const action::FailPod& failure, WallTime now) {
  kube::PodStatus status = failure.pod->status;
  status.phase = kube::Phase::kFailed;
  status.reason = failure.reason;
  status.message = failure.message;
  status.conditions = {{.type = "Ready", .reason = "PodFailed", .since = now},
                       {.type = "ContainersReady", .reason = "PodFailed", .since = now}};
  // A Job's podFailurePolicy uses this condition to tell the node's fault from the pod's.
  const kube::Condition* disrupted = failure.pod->status.find_condition(kDisruptionTarget);
  if (failure.reason == action::kMesosTaskLost && (disrupted == nullptr || !disrupted->holds)) {
    status.conditions.push_back(
        {kDisruptionTarget, true, "TerminationByKubelet", failure.message, now});
  }
  for (kube::ContainerStatus& container : status.containers) {
    container.ready = container.started = false;
    if (container.state.kind != kube::ContainerState::Kind::kRunning) continue;
    container.state = {.kind = kube::ContainerState::Kind::kTerminated,
                       .reason = "ContainerStatusUnknown",
                       .message = "the container ended with its Mesos task",
                       .exit_code = 137,
                       .started = container.state.started,
                       .finished = now,
                       .container_id = container.container_id};
  }
  return status;
}

}  // namespace

PodWriter::PodWriter(kube::Client& client, Handlers handlers)
    : client_(client), handlers_(std::move(handlers)) {}

void PodWriter::submit(action::SetConditionFalse change) {
  const kube::Uid uid = change.pod->meta.uid;
  conditions_[uid] = std::move(change);
  start_work();
}

void PodWriter::enqueue(Task<> work) {
  queue_.push_back(std::move(work));
  start_work();
}

void PodWriter::start_work() {
  while (jobs_.size() < kWritesAtOnce + extra_slots_ && !(queue_.empty() && conditions_.empty())) {
    if (queue_.empty()) {
      queue_.push_back(perform(std::move(conditions_.extract(conditions_.begin()).mapped())));
    }
    const std::uint64_t number = ++started_;
    jobs_.emplace(number, Job(client_.loop(), run(std::move(queue_.front()), number)));
    queue_.pop_front();
  }
}

Task<> PodWriter::run(Task<> work, std::uint64_t number) {
  co_await work;
  jobs_.erase(number);
  start_work();
}

Task<Result<Json>> PodWriter::retry_until_done(std::string what, Attempt attempt) {
  for (Backoff backoff(250ms, 30s);;) {
    auto outcome = co_await attempt();
    if (outcome) warning_.clear();
    if (outcome || outcome.error().is(kube::Reason::kNotFound) ||
        outcome.error().is(kube::Reason::kConflict) || is_invalid(outcome.error())) {
      if (!outcome) log::debug("did not {}: {}", what, outcome.error().message);
      co_return outcome;
    }
    if (!kube::is_connection_failure(outcome.error())) {
      warning_.report(fmt::format("cannot {}: {}", what, outcome.error().message));
    }
    co_await pause(backoff.next(random_));
  }
}

// While a refused write waits to be retried, another may start. Otherwise a few pods that a webhook
// guards would hold up all others. While the server is away, starting more would not help.
Task<> PodWriter::pause(Duration duration) {
  const std::size_t lent = client_.connection().active() ? 0 : 1;
  extra_slots_ += lent;
  start_work();
  co_await sleep(client_.loop(), duration);
  extra_slots_ -= lent;
}

// A Binding may have been made although its answer was lost, so after a refusal the pod is read to
// find out.
Task<Result<>> PodWriter::try_binding(const action::Bind& bind) {
  const std::string path = kube::pod_path(bind.pod->meta);
  Error refusal{"the pod is no longer bound", code_of(BindError::kPodUnavailable)};
  if (!bind.pod->bound()) {
    const Json binding = encode_binding(bind);
    const auto created = co_await client_.create(path + "/binding", binding);
    if (created) co_return Result<>();
    refusal = created.error();
  }
  const auto json = co_await client_.get(path);
  if (!json) co_return fail(json.error());
  const Pod pod = decode_pod(*json);
  const auto refuse = [](std::string why) {
    return fail(Error{std::move(why), code_of(BindError::kPodUnavailable)});
  };
  if (pod.meta.uid != bind.pod->meta.uid) co_return refuse("the pod has been replaced");
  if (pod.meta.annotation(contract::kTaskIdAnnotation) == bind.task.str()) co_return Result<>();
  if (pod.terminating() || pod.finished()) co_return refuse("the pod is over");
  if (!pod.bound() && refusal.is(kube::Reason::kConflict)) co_return refuse(refusal.message);
  if (!pod.bound()) co_return fail(refusal);
  if (pod.spec.node_name != bind.node) co_return refuse("it is bound to " + pod.spec.node_name);
  // This write may have been held up for so long that its task is over.
  const std::string holder = pod.meta.annotation(contract::kTaskIdAnnotation);
  if (!holder.empty() && holder != bind.pod->meta.annotation(contract::kTaskIdAnnotation)) {
    co_return refuse("it has been given the task " + holder);
  }

  const Json patch =
      Json::object({{"metadata", Json::object({{"resourceVersion", pod.meta.resource_version},
                                               {"annotations", bind.annotations}})}});
  const auto patched = co_await client_.patch(path, kube::PatchType::kMerge, patch);
  if (!patched) co_return fail(patched.error());
  co_return Result<>();
}

Task<> PodWriter::perform(action::Bind bind) {
  for (Backoff backoff(100ms, 10s);;) {
    const auto outcome = co_await try_binding(bind);
    if (outcome ||
        (!kube::is_transient(outcome.error()) && !outcome.error().is(kube::Reason::kConflict))) {
      co_return handlers_.bind_ended(bind.task, outcome);
    }
    if (outcome.error().is(kube::Reason::kServerError)) {
      warning_.report(
          fmt::format("cannot bind pod {}: {}", bind.pod->meta.key(), outcome.error().message));
    }
    co_await pause(backoff.next(random_));
  }
}

Task<> PodWriter::perform(action::ReadPod read) {
  const kube::Meta& meta = read.pod->meta;
  const Attempt attempt = [&] { return client_.get(kube::pod_path(meta)); };
  const auto json = co_await retry_until_done("read pod " + meta.key(), attempt);
  handlers_.pod_read(meta.uid, json ? std::make_shared<const Pod>(decode_pod(*json)) : nullptr);
}

Task<> PodWriter::perform(action::FailPod failure) {
  const kube::Meta& meta = failure.pod->meta;
  const Json patch = Json::object(
      {{"metadata", Json::object({{"uid", meta.uid.str()}})},
       {"status", kube::encode_status_patch(failed_status(failure, WallClock::now()))}});
  const Attempt attempt = [&] {
    return client_.patch(kube::pod_path(meta) + "/status", kube::PatchType::kStrategic, patch);
  };
  const auto patched = co_await retry_until_done("fail pod " + meta.key(), attempt);
  if (!patched && is_invalid(patched.error())) {
    log::warning("cannot fail pod {} ({}): {}", meta.key(), meta.uid, patched.error().message);
  }
}

Task<> PodWriter::perform(action::DeletePod deletion) {
  const kube::Meta& meta = deletion.pod->meta;
  const Json options = Json::object(
      {{"gracePeriodSeconds", 0}, {"preconditions", Json::object({{"uid", meta.uid.str()}})}});
  const Attempt attempt = [&] { return client_.remove(kube::pod_path(meta), options); };
  const auto deleted = co_await retry_until_done("delete pod " + meta.key(), attempt);
  if (deleted) log::info("deleted pod {} ({}), of which nothing runs", meta.key(), meta.uid);
}

Task<> PodWriter::perform(action::SetConditionFalse change) {
  const kube::Meta& meta = change.pod->meta;
  Json condition = Json::object({{"type", change.type},
                                 {"status", "False"},
                                 {"reason", change.reason},
                                 {"message", change.message},
                                 {"observedGeneration", meta.generation}});
  const kube::Condition* earlier = change.pod->status.find_condition(change.type);
  if (earlier == nullptr || earlier->holds) {
    condition.set("lastTransitionTime", format_time(WallClock::now()));
  }
  const Json patch =
      Json::object({{"metadata", Json::object({{"resourceVersion", meta.resource_version}})},
                    {"status", Json::object({{"conditions", Json::array({condition})}})}});
  const Attempt attempt = [&] {
    return client_.patch(kube::pod_path(meta) + "/status", kube::PatchType::kStrategic, patch);
  };
  (void)co_await retry_until_done("set a condition of pod " + meta.key(), attempt);
}

Task<> PodWriter::perform(action::Nominate nomination) {
  const kube::Meta& meta = nomination.pod->meta;
  const Json patch =
      Json::object({{"metadata", Json::object({{"uid", meta.uid.str()}})},
                    {"status", Json::object({{"nominatedNodeName", nomination.node}})}});
  const Attempt attempt = [&] {
    return client_.patch(kube::pod_path(meta) + "/status", kube::PatchType::kMerge, patch);
  };
  (void)co_await retry_until_done("nominate a node for pod " + meta.key(), attempt);
}

// An eviction writes its own reason into the pod's DisruptionTarget condition. So a victim of
// preemption gets its reason and is then deleted, as by kube-scheduler, once a dry run has shown
// that it may be evicted. But only a real eviction is counted against a budget at once, so a victim
// that has one is evicted, and its reason is corrected afterwards.
Task<Result<>> PodWriter::try_eviction(const action::Evict& eviction) {
  const kube::Meta& meta = eviction.pod->meta;
  const std::string path = kube::pod_path(meta);
  const bool deletes = eviction.preemption && !eviction.preemption->has_budget;
  const Json options = Json::object({{"preconditions", Json::object({{"uid", meta.uid.str()}})}});
  const Json body = encode_eviction(meta, options);
  const std::string eviction_path = path + (deletes ? "/eviction?dryRun=All" : "/eviction");
  auto outcome = co_await client_.create(eviction_path, body);
  if (outcome && eviction.preemption) {
    const Json patch = encode_preempted(meta, eviction.preemption->message);
    outcome = co_await client_.patch(path + "/status", kube::PatchType::kStrategic, patch);
    if (!deletes) co_return Result<>();  // It has been evicted, and may be gone already.
    if (outcome) outcome = co_await client_.remove(path, options);
  }
  if (!outcome) co_return fail(outcome.error());
  co_return Result<>();
}

// The core plans again after a refusal, by which time the pod may no longer have to go.
Task<> PodWriter::perform(action::Evict eviction) {
  const Result<> outcome = co_await try_eviction(eviction);
  handlers_.eviction_ended(eviction, outcome);
}

Task<> PodWriter::perform(action::Patch patch) {
  const Write& write = patch.write;
  const auto patched = co_await client_.patch(write.path, kube::PatchType::kMerge, write.patch);
  handlers_.patch_ended(patch, patched ? Result<>() : fail(patched.error()));
}

}  // namespace minion::scheduler
