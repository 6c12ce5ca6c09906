#include "agent.h"

#include "common/contract/extension.h"
#include "common/contract/task_gone.h"
#include "host.h"
#include "promises.h"

namespace minion::simulation {

Agent::Agent(Cluster& cluster, Host& host, mesos::Agent info)
    : cluster_(cluster),
      world_(cluster.world),
      host_(host),
      info_(std::move(info)),
      from_master_(world_),
      to_master_(world_),
      from_executor_(world_),
      to_executor_(world_),
      run_timers_(world_),
      retry_(world_, [this] { resend(); }) {
  register_soon();
}

void Agent::crash() {
  up_ = false;
  lose_master();
  cluster_.master.lose(id());
  const auto subscriber = subscriber_;
  unsubscribe();
  if (subscriber) subscriber->lost();
}

void Agent::start() {
  up_ = true;
  if (run_ && (run_->exited || !run_->has_subscribed)) note_exit();
  register_soon();
}

void Agent::lose_master() {
  registered_ = false;
  from_master_.renew();
  to_master_.renew();
  if (up_) register_soon();
}

void Agent::register_soon() {
  to_master_.after(world_.between(100ms, 4s), [this] {
    if (!cluster_.master.up() || !host_.reaches_master()) return register_soon();
    Master::AgentView view{.link = this, .info = info_};
    if (run_) view.executor = run_->executor;
    for (const auto& [id, task] : tasks_) {
      view.tasks[id] = {task.info.resources, task.latest, task.reported, task.reported_uuid};
    }
    // TCP may deliver them just now, when the view is on its way.
    if (const auto late = std::exchange(delayed_, {});
        !late.empty() && world_.strikes(Fault::kDelayedLaunch, 1)) {
      has_had_delayed_launches_ = true;
      for (const auto& message : late) message(*this);
    }
    registered_ = true;
    cluster_.master.admit(std::move(view));
    resend();
  });
}

void Agent::hear(const std::function<void(Agent&)>& message) {
  if (host_.reaches_master()) from_master_.send([this, message] { message(*this); });
}

void Agent::hear_of_launch(const std::function<void(Agent&)>& message) {
  host_.reaches_master() ? hear(message) : delayed_.push_back(message);
}

void Agent::launch(const mesos::call::TaskInfo& task, const mesos::Executor& executor,
                   bool is_new) {
  HeldTask& state = tasks_[task.id] = {.info = task, .queued = true};
  // The master and the agent disagree about an executor that has just ended, or is ending.
  if (is_new == run_.has_value() || (run_ && run_->terminating)) {
    world_.count("launches that raced with an executor's end");
    if (is_new) shut_down(run_->executor.id);
    return end_task(task.id, mesos::TaskState::kDropped, "REASON_EXECUTOR_TERMINATED",
                    run_ ? "" : "No executor is expected to launch and there is none running");
  }
  if (!is_new) return run_->has_subscribed ? deliver(state) : void();
  run_ = Run{executor};
  run_timers_.after(world_.between(100ms, 2s), [this] {
    if (world_.strikes(Fault::kFailedFetch, 6)) return note_exit("REASON_CONTAINER_LAUNCH_FAILED");
    host_.start_minion(run_->executor);
  });
}

void Agent::deliver(HeldTask& task) {
  task.queued = false;
  tell(mesos::to_executor::Launch{
      {task.info.id, task.info.name, id(), task.info.data, task.info.resources.total()}});
}

void Agent::kill(const mesos::TaskId& id) {
  const HeldTask* task = find_in(tasks_, id);
  if (task == nullptr || is_over(task->latest)) return;
  if (task->queued)
    return end_task(id, mesos::TaskState::kKilled, "REASON_TASK_KILLED_DURING_LAUNCH");
  tell(mesos::to_executor::Kill{id});
}

void Agent::pass_on(const mesos::call::Message& message) {
  if (!run_ || run_->executor.id != message.executor) return;
  if (const auto gone = contract::decode_task_gone(message.data)) {
    world_.count("executors told that a task is gone");
    if (contract::extension_of_task(*gone)) cluster_.promises.note_lost_extension(host_.name);
  }
  tell(mesos::to_executor::Message{message.data});
}

void Agent::shut_down(const mesos::ExecutorId& id) {
  if (!run_ || run_->executor.id != id || std::exchange(run_->terminating, true)) return;
  world_.count("executors shut down");
  tell(mesos::to_executor::Shutdown{});
  run_timers_.after(45s, [this] { note_exit(); });
}

void Agent::note_exit(const char* reason) {
  run_timers_.renew();
  host_.destroy_minion();
  if (!run_) return;
  run_->exited = true;
  if (!up_) return;
  world_.note("{}: {} has ended", id(), run_->executor.id);
  run_.reset();
  if (registered_) to_master_.send([this] { cluster_.master.note_exit(id()); });
  for (const auto& [id, task] : tasks_) end_task(id, mesos::TaskState::kFailed, reason);
}

void Agent::subscribe(Subscriber subscriber, const std::set<mesos::TaskId>& tasks,
                      const std::vector<mesos::TaskStatus>& updates) {
  unsubscribe();
  subscriber_ = std::move(subscriber);
  for (const mesos::TaskStatus& update : updates) take(update);
  bool has_work = run_->has_reported;
  for (auto& [id, task] : tasks_) {
    if (task.latest != mesos::TaskState::kStaging) continue;
    if (task.queued || tasks.contains(id)) {
      has_work = true;
    } else {
      world_.count("launches lost while the executor was down");
      end_task(id, mesos::TaskState::kDropped, "REASON_AGENT_RESTARTED");
    }
  }
  run_->has_subscribed = true;
  if (run_->terminating) return tell(mesos::to_executor::Shutdown{});
  if (!has_work) return shut_down(run_->executor.id);
  tell(mesos::to_executor::Subscribed{.agent_resources = info_.resources.total(),
                                      .executor_resources = run_->executor.resources.total()});
  for (auto& [id, task] : tasks_) {
    if (task.queued && !is_over(task.latest)) deliver(task);
  }
}

void Agent::unsubscribe() {
  subscriber_.reset();
  from_executor_.renew();
  to_executor_.renew();
}

void Agent::tell(const mesos::to_executor::Event& event) {
  if (subscriber_) to_executor_.send([this, event] { subscriber_->event(event); });
}

void Agent::send(const mesos::TaskStatus& update) {
  from_executor_.send([this, update] { take(update); });
}

void Agent::send_message(const std::string& data) {
  if (!run_ || !registered_ || !host_.reaches_master()) return;
  to_master_.send([this, message = mesos::event::Message{id(), run_->executor.id, data}] {
    cluster_.master.forward(message);
  });
}

// An update for a task that has ended is never acknowledged.
void Agent::take(const mesos::TaskStatus& update) {
  const HeldTask* task = find_in(tasks_, update.task);
  if (task == nullptr || (is_over(task->latest) && !task->uuids.contains(update.uuid))) return;
  run_->has_reported = true;
  tell(mesos::to_executor::Acknowledged{update.task, update.uuid});
  mesos::TaskStatus sourced = update;
  sourced.source = "SOURCE_EXECUTOR";
  sourced.executor = run_->executor.id;
  record(std::move(sourced));
}

void Agent::end_task(const mesos::TaskId& id, mesos::TaskState state, const char* reason,
                     const char* message) {
  record({.task = id,
          .state = state,
          .message = message,
          .source = "SOURCE_AGENT",
          .reason = reason,
          .uuid = world_.random().uuid_bytes()});
}

void Agent::record(mesos::TaskStatus update) {
  HeldTask& task = tasks_.at(update.task);
  if (is_over(task.latest) || !task.uuids.insert(update.uuid).second) return;
  world_.note("{}: {} is {} {}{}", id(), update.task, to_string(update.state), update.reason,
              update.message);
  update.agent = id();
  task.latest = update.state;
  task.updates.push_back(std::move(update));
  cluster_.promises.note_change();
  if (task.updates.size() == 1) forward(task);
}

void Agent::forward(const HeldTask& task) {
  if (!registered_ || task.updates.empty()) return;
  retry_.after(10s);
  tasks_.at(task.info.id).reported = task.updates.front().state;
  tasks_.at(task.info.id).reported_uuid = task.updates.front().uuid;
  if (!host_.reaches_master()) return;
  to_master_.send([this, update = task.updates.front(), latest = task.latest] {
    cluster_.master.forward(update, latest);
  });
}

void Agent::resend() {
  for (const auto& [id, task] : tasks_) forward(task);
}

void Agent::acknowledge(const mesos::call::Acknowledge& acknowledgement) {
  HeldTask* task = find_in(tasks_, acknowledgement.task);
  if (task == nullptr || task->updates.empty()) return;
  if (task->updates.front().uuid != acknowledgement.uuid) return;
  task->updates.pop_front();
  forward(*task);
  if (task->updates.empty() && is_over(task->latest)) tasks_.erase(acknowledgement.task);
}

}  // namespace minion::simulation
