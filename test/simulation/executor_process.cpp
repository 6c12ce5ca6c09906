#include "executor_process.h"

#include "executor/mesos/mesos_executor.h"

namespace minion::simulation {
namespace {

executor::TaskStore::Shelf shelf_in(StringMap& records) {
  return {.put =
              [&records](const std::string& name, const std::string& text) {
                records[name] = text;
                return Result<>();
              },
          .remove =
              [&records](const std::string& name) {
                records.erase(name);
                return Result<>();
              }};
}

}  // namespace

ExecutorProcess::ExecutorProcess(Cluster& cluster, Host& host)
    : cluster_(cluster),
      world_(cluster.world),
      host_(host),
      life_(world_),
      next_sync_(world_, [this] { sync(); }),
      task_store_(shelf_in(host.sandbox->task_records), host.sandbox->task_records,
                  Random(world_.random().next())),
      updates_(task_store_),
      pods_(
          world_, cluster.api.pods, [&host] { return host.reaches_api(); },
          [&host](const Pod& pod) { return pod.spec.node_name == host.name; },
          [this](const auto& /*before*/, const auto& /*after*/) { next_sync_.after(0s); },
          [this] { next_sync_.after(0s); }),
      nodes_(
          world_, cluster.api.nodes, [&host] { return host.reaches_api(); },
          [&host](const Node& node) { return node.meta.name == host.name; },
          [this](const auto& /*before*/, const NodePointer& after) {
            if (after) agent_unreachable_ = after->has_taint(contract::kUnreachableTaint);
            next_sync_.after(0s);
          },
          [] {}),
      site_{cluster, host, view_, [this](const kube::Uid& pod) { refresh_view(pod); },
            [this] { next_sync_.after(0s); }} {
  world_.note("executor on {}: starts", host.name);
  host.docker.on_change = [this](const kube::Uid& pod) { follow_docker(pod); };
  follow_docker({});
  life_.after(world_.between(1ms, 100ms), [this] { subscribe(); });
  if (host.sandbox->shutdown_began) shut_down();
}

ExecutorProcess::~ExecutorProcess() {
  host_.docker.on_change = nullptr;
  if (subscribed_) host_.agent().unsubscribe();
}

void ExecutorProcess::subscribe() {
  if (!host_.agent().up()) return life_.after(1s, [this] { subscribe(); });
  const executor::UpdateQueue::Unacknowledged open = updates_.take_all(world_.now());
  std::set<mesos::TaskId> tasks;
  for (const mesos::LaunchedTask& task : open.tasks) tasks.insert(task.id);
  subscribed_ = true;
  const auto lost = [this] {
    subscribed_ = false;
    life_.after(1s, [this] { subscribe(); });
  };
  host_.agent().subscribe({[this](const auto& event) { handle(event); }, lost}, tasks,
                          open.updates);
}

void ExecutorProcess::handle(const mesos::to_executor::Event& event) {
  namespace events = mesos::to_executor;
  if (const auto* launch = std::get_if<events::Launch>(&event)) {
    task_store_.launch(launch->task, world_.wall());
  } else if (const auto* kill = std::get_if<events::Kill>(&event)) {
    task_store_.kill(kill->task, kill->grace, world_.wall());
  } else if (const auto* acknowledged = std::get_if<events::Acknowledged>(&event)) {
    updates_.settle(acknowledged->task, acknowledged->uuid);
  } else if (std::holds_alternative<events::Shutdown>(event)) {
    shut_down();
  }
  next_sync_.after(0s);
}

void ExecutorProcess::send_updates() {
  if (!subscribed_) return;
  while (const auto update = updates_.take_next(world_.now())) host_.agent().send(*update);
  if (updates_.awaits_answers()) next_sync_.after(executor::UpdateQueue::kAcknowledgementTimeout);
}

void ExecutorProcess::follow_docker(const kube::Uid& pod) {
  life_.send([this, pod] {
    if (!pod.empty()) return refresh_view(pod);
    view_ = {.ready = host_.docker.answers()};
    for (const auto& [id, container] : host_.docker.containers()) {
      view_.containers[container.identity.pod_uid].push_back(container);
    }
    for (auto& [uid, worker] : workers_) worker.sync_soon();
    next_sync_.after(0s);
  });
}

void ExecutorProcess::refresh_view(const kube::Uid& pod) {
  if (!host_.docker.answers()) return;
  std::vector<Container> found;
  for (const auto& [id, container] : host_.docker.containers()) {
    if (container.identity.pod_uid == pod) found.push_back(container);
  }
  const bool changed = std::exchange(view_.containers[pod], found) != found;
  if (found.empty()) view_.containers.erase(pod);
  if (!changed) return;
  if (PodProcess* worker = find_in(workers_, pod)) worker->sync_soon();
  next_sync_.after(0s);
}

void ExecutorProcess::sync() {
  if (view_.ready) {
    if (pods_.synced() && !task_store_.damage().empty()) {
      for (const auto& [name, pod] : pods_.objects()) {
        if (task_store_.repair(*pod, contract::kDefaultContainerLimits, world_.wall())) {
          world_.count("task records made anew");
        }
      }
    }
    const executor::NodeState node_state{.manifests_known = true,
                                         .api_known = pods_.synced(),
                                         .under_mesos = true,
                                         .shutdown_at = shutdown_at_,
                                         .agent_unreachable = agent_unreachable_};
    for (const auto& [uid, sources] : gather()) apply(uid, desired_pod(sources, node_state));
  }
  settle_tasks();
}

std::map<kube::Uid, executor::PodSources> ExecutorProcess::gather() const {
  std::map<kube::Uid, executor::PodSources> all;
  for (const auto& [name, pod] : pods_.objects()) all[pod->meta.uid].in_api = pod;
  note_tasks(task_store_.records(), all);
  for (const auto& [uid, containers] : view_.containers) all[uid].containers = containers;
  for (const kube::Uid& uid : host_.sandbox->pod_files) all[uid].has_files = true;
  for (const auto& [uid, worker] : workers_) {
    executor::PodSources& sources = all[uid];
    sources.has_files = worker.has_files();
    sources.last = worker.desired();
    sources.finished = kube::is_terminal(worker.status().phase) && !worker.desired().stop;
  }
  for (auto& [uid, sources] : all) sources.uid = uid;
  return all;
}

void ExecutorProcess::apply(const kube::Uid& uid, std::optional<executor::DesiredPod> desired) {
  const PodProcess* old = find_in(workers_, uid);
  if (!desired ||
      (old != nullptr && old->desired().stop && !desired->stop && old->progress().settled)) {
    workers_.erase(uid);
  }
  if (!desired) return;
  PodProcess& worker = workers_.try_emplace(uid, site_, *desired).first->second;
  worker.assign(std::move(*desired));
  task_store_.note_pod(worker.desired().task);
}

executor::TaskFacts ExecutorProcess::facts_of(const executor::TaskRecord& record) const {
  executor::TaskFacts facts{.shutting_down = shutdown_at_.has_value(), .now = world_.wall()};
  if (view_.ready && pods_.synced()) {
    facts.fitness.verdict = executor::Fitness::Verdict::kFit;
  } else if (!host_.reaches_api() || !host_.docker.answers()) {
    facts.fitness.problem = "Docker or the API server is away";
  }
  const PodProcess* worker =
      record.placement ? find_in(workers_, record.placement->pod_uid) : nullptr;
  if (worker != nullptr) facts.note_worker(record, worker->desired().task, worker->progress());
  return facts;
}

void ExecutorProcess::settle_tasks() {
  const executor::TaskStore::Records& tasks = task_store_.records();
  for (const auto& [id, record] : tasks) {
    if (const auto update = next_update(record, facts_of(record))) {
      found_unfit_ = found_unfit_ || update->ending == contract::Ending::kAgentUnfit;
      task_store_.add_update(id, *update);
      next_sync_.after(0s);
    }
    if (!record.has_had_pod && !record.ended()) next_sync_.after(2s);
  }
  send_updates();
  if (view_.ready && pods_.synced()) found_unfit_ = false;

  if (shutdown_at_) {
    const auto settled = [](const auto& entry) { return entry.second.progress().settled; };
    const auto ended = [](const auto& entry) { return entry.second.ended(); };
    if (view_.ready && view_.containers.empty() &&
        std::all_of(workers_.begin(), workers_.end(), settled) &&
        std::all_of(tasks.begin(), tasks.end(), ended)) {
      leave_in(tasks.empty() ? 0s : 3s);
    }
  } else if (task_store_.is_surely_empty() && found_unfit_ && host_.sandbox->pod_files.empty()) {
    leave_in(0s);
  }
}

void ExecutorProcess::shut_down() {
  if (shutdown_at_) return;
  std::optional<WallTime>& began = host_.sandbox->shutdown_began;
  if (!began) began = world_.wall();
  const executor::ShutdownPlan plan = executor::plan_shutdown(45s);
  shutdown_at_ = *began + plan.kill_after;
  leave_in(*began + plan.exit_after - world_.wall());
}

void ExecutorProcess::leave_in(Duration time) {
  life_.after(time, [&host = host_] { host.agent().note_exit(); });
}

}  // namespace minion::simulation
