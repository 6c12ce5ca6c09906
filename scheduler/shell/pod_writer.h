// Carries out the core's actions on pods, 16 at a time, and retries while the API server is away.
#pragma once

#include <deque>

#include "common/kube/client.h"
#include "scheduler/core/actions.h"

namespace minion::scheduler {

class PodWriter {
 public:
  struct Handlers {
    std::function<void(const mesos::TaskId&, const Result<>&)> bind_ended;
    std::function<void(const kube::Uid&, const PodPointer& fresh_or_null)> pod_read;
    std::function<void(const action::Evict&, const Result<>&)> eviction_ended;
    std::function<void(const action::Patch&, const Result<>&)> patch_ended;
  };

  PodWriter(kube::Client& client, Handlers handlers);

  template <class PodAction>
  void submit(PodAction action) {
    enqueue(perform(std::move(action)));
  }
  // This waits behind all other actions, and a later one for the same pod replaces it.
  void submit(action::SetConditionFalse change);

 private:
  void enqueue(Task<> work);
  void start_work();
  Task<> run(Task<> work, std::uint64_t number);

  Task<> perform(action::Bind bind);
  Task<> perform(action::ReadPod read);
  Task<> perform(action::FailPod failure);
  Task<> perform(action::DeletePod deletion);
  Task<> perform(action::SetConditionFalse change);
  Task<> perform(action::Nominate nomination);
  Task<> perform(action::Evict eviction);
  Task<> perform(action::Patch patch);
  Task<Result<>> try_eviction(const action::Evict& eviction);
  Task<Result<>> try_binding(const action::Bind& bind);

  using Attempt = std::function<Task<Result<Json>>()>;
  // Retries until the call succeeds, or the server says that the pod is gone or has been replaced.
  Task<Result<Json>> retry_until_done(std::string what, Attempt attempt);
  Task<> pause(Duration duration);

  kube::Client& client_;
  Handlers handlers_;
  Random random_ = Random::from_entropy();
  log::ThrottledWarning warning_{"writing to pods"};
  std::deque<Task<>> queue_;
  std::map<kube::Uid, action::SetConditionFalse> conditions_;
  std::size_t extra_slots_ = 0;
  std::uint64_t started_ = 0;
  std::map<std::uint64_t, Job> jobs_;
};

}  // namespace minion::scheduler
