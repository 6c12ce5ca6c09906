#include "scheduler_process.h"

#include "bookkeeping.h"
#include "promises.h"
#include "scheduler/core/nodes/node_writes.h"

namespace minion::simulation {
namespace {

namespace action = scheduler::action;

// The combined effect of scheduler::PodWriter's Binding, read and patch with a precondition.
Result<> write_binding(Cluster& cluster, const action::Bind& bind) {
  const PodPointer present = cluster.api.pods.find(bind.pod->meta.name);
  if (!present) return fail("the pod is gone");
  const mesos::TaskId holder = task_named_by(*present);
  if (holder == bind.task) return {};
  if (present->terminating() || present->finished()) return fail("the pod is over");
  if (present->bound() && present->spec.node_name != bind.node) return fail("it is elsewhere");
  if (!holder.empty() && holder != task_named_by(*bind.pod)) return fail("it has another task");
  cluster.world.note("api: pod {} is bound to {} with {}", present->meta.name, bind.node,
                     bind.task);
  Pod pod = *present;
  pod.spec.node_name = bind.node;
  for (const auto& [key, value] : bind.annotations) pod.meta.annotations[key] = value;
  cluster.api.pods.put(std::move(pod));
  return {};
}

void merge_strings(StringMap& strings, JsonView patch) {
  for (const auto& [key, value] : patch.members()) {
    strings.erase(std::string(key));
    if (value) strings.emplace(key, value.text());
  }
}

// Stores the Node as the scheduler's watch would decode it.
void put_node(Cluster& cluster, Node node) {
  node.allocated_range = Subnet::parse(node.meta.annotation(contract::kPodRangeAnnotation));
  for (const auto& [name, other] : cluster.api.nodes.objects) {
    if (!node.allocated_range || name == node.meta.name) continue;
    cluster.world.expect(other->allocated_range != node.allocated_range,
                         "the nodes {} and {} have one pod range", name, node.meta.name);
  }
  cluster.api.nodes.put(std::move(node));
}

void write_node(Cluster& cluster, const scheduler::NodePlan& plan, const Json& patch) {
  Store<Node>& nodes = cluster.api.nodes;
  const NodePointer present = nodes.find(plan.name);
  if (!plan.present && !present)
    return put_node(cluster, scheduler::decode_node(encode_new_node(plan, {})));
  if (!plan.present || !present) return;
  if (plan.remove) {
    cluster.world.note("api: node {} is deleted", plan.name);
    cluster.world.count("nodes deleted");
    return nodes.erase(plan.name);
  }
  if (present != plan.present) return;
  cluster.world.note("api: node {} gets {}", plan.name, patch.dump());
  Node node = *present;
  merge_strings(node.meta.labels, patch["metadata"]["labels"]);
  merge_strings(node.meta.annotations, patch["metadata"]["annotations"]);
  if (patch["spec"]["taints"]) node.taints = scheduler::decode_node(patch).taints;
  node.cordoned = patch["spec"]["unschedulable"].boolean(node.cordoned);
  put_node(cluster, std::move(node));
}

}  // namespace

SchedulerProcess::SchedulerProcess(Cluster& cluster, scheduler::Settings settings)
    : cluster_(cluster),
      world_(cluster.world),
      core_(std::move(settings), world_.random()),
      lifetime_(world_),
      subscription_(world_),
      next_decision_(world_, [this] { decide(); }),
      next_poll_(world_, [this] { poll_master(); }),
      pods_(
          world_, cluster.api.pods, [&cluster] { return cluster.api.up; },
          [](const Pod& /*pod*/) { return true; },
          [this](const PodPointer& before, const PodPointer& after) {
            core_.pod_changed(before, after, world_.now());
            next_decision_.after(1ms);
          },
          [this] { subscribe(); }),
      nodes_(
          world_, cluster.api.nodes, [&cluster] { return cluster.api.up; },
          [](const Node& /*node*/) { return true; },
          [this](const NodePointer& before, const NodePointer& after) {
            core_.node_changed(before, after, world_.now());
            next_decision_.after(1ms);
          },
          [this] { subscribe(); }) {}

SchedulerProcess::~SchedulerProcess() {
  if (connected_) cluster_.master.hang_up();
}

void SchedulerProcess::subscribe() {
  if (!pods_.synced() || !nodes_.synced()) return;
  const auto retry = [this] {
    lifetime_.after(world_.between(250ms, 3s), [this] { subscribe(); });
  };
  if (!cluster_.master.up()) return retry();
  const auto on_event = [this](const mesos::SchedulerEvent& event) {
    if (std::holds_alternative<mesos::event::Subscribed>(event)) {
      world_.note("scheduler: has subscribed");
      subscribed_ = executors_wanted_ = true;
      next_poll_.after(0s);
    }
    core_.mesos_event(event, world_.now());
    next_decision_.after(1ms);
  };
  const auto on_lost = [this, retry] {
    connected_ = subscribed_ = polling_ = false;
    subscription_.renew();
    core_.mesos_lost(world_.now());
    retry();
  };
  cluster_.master.subscribe({on_event, on_lost});
  connected_ = true;
}

// The poll's answer and the events come on different connections, so either may overtake the other.
void SchedulerProcess::poll_master() {
  if (!subscribed_ || std::exchange(polling_, true)) return;
  const bool with_executors = std::exchange(executors_wanted_, false);
  subscription_.send([this, with_executors, asked_at = world_.now()] {
    scheduler::MasterState answer = cluster_.master.poll(with_executors);
    answer.asked_at = asked_at;
    subscription_.send([this, answer = std::move(answer)] {
      polling_ = false;
      next_poll_.after(executors_wanted_ ? 250ms : 3s);
      core_.master_polled(answer, world_.now());
      decide();
      write_nodes();
    });
  });
}

void SchedulerProcess::decide() {
  const scheduler::Decision decision = core_.decide(world_.now());
  if (const char* stale = find_stale_index(core_)) {
    world_.expect(false, "the scheduler has lost track of {}", stale);
  }
  for (const scheduler::Action& each : decision.actions) {
    std::visit([this](const auto& one) { perform(one); }, each);
  }
  if (decision.next != TimePoint::max())
    next_decision_.at(std::max(decision.next, world_.now() + 1ms));
}

void SchedulerProcess::write_nodes() {
  for (const scheduler::NodePlan& plan : core_.node_plans()) {
    const Json patch = plan.present && !plan.remove ? encode_node_merge_patch(plan) : Json();
    if (plan.present && !plan.remove && !patch) continue;
    if (!nodes_being_written_.insert(plan.name).second) continue;
    // The real NodeWriter plans again after a failure, so this is tried only once.
    request([this, &cluster = cluster_, plan, patch, deadline = world_.now() + 3s]() -> Callback {
      if (cluster.world.now() <= deadline) write_node(cluster, plan, patch);
      return [this, name = plan.name] { nodes_being_written_.erase(name); };
    });
  }
}

void SchedulerProcess::request(const std::function<Callback()>& work) {
  cluster_.api.request(
      lifetime_, [&api = cluster_.api] { return api.up; },
      [this, work]() -> Callback {
        return [this, answer = work()] {
          if (answer) answer();
          next_decision_.after(1ms);
        };
      });
}

void SchedulerProcess::perform(const mesos::SchedulerCall& call) {
  if (subscribed_) cluster_.master.send(call);
}

void SchedulerProcess::perform(const action::ListExecutors& /*request*/) {
  executors_wanted_ = true;
  next_poll_.after(250ms);
}

void SchedulerProcess::perform(const action::Bind& bind) {
  request([this, &cluster = cluster_, bind]() -> Callback {
    return [this, task = bind.task, outcome = write_binding(cluster, bind)] {
      core_.bind_ended(task, outcome, world_.now());
    };
  });
}

void SchedulerProcess::perform(const action::ReadPod& read) {
  request([this, &api = cluster_.api, uid = read.pod->meta.uid]() -> Callback {
    return [this, uid, fresh = api.find_pod(uid)] { core_.pod_read(uid, fresh, world_.now()); };
  });
}

void SchedulerProcess::perform(const action::SetConditionFalse& change) {
  request([&api = cluster_.api, change]() -> Callback {
    if (api.pods.find(change.pod->meta.name) != change.pod) return nullptr;
    Pod pod = *change.pod;
    std::erase_if(pod.status.conditions,
                  [&](const kube::Condition& condition) { return condition.type == change.type; });
    pod.status.conditions.push_back({change.type, false, change.reason, change.message});
    api.pods.put(std::move(pod));
    return nullptr;
  });
}

void SchedulerProcess::perform(const action::Evict& eviction) {
  cluster_.promises.evicting(*eviction.pod);
  request([this, &cluster = cluster_, eviction]() -> Callback {
    Result<> outcome;
    if (cluster.world.strikes(Fault::kRefusedEviction, 3)) outcome = fail("its budget is spent");
    if (outcome) cluster.api.delete_pod(cluster.api.name_of(eviction.pod->meta.uid), 10s);
    return [this, eviction, outcome] { core_.eviction_ended(eviction, outcome, world_.now()); };
  });
}

void SchedulerProcess::perform(const action::FailPod& failure) {
  request([&cluster = cluster_, failure]() -> Callback {
    if (const PodPointer present = cluster.api.pods.find(failure.pod->meta.name)) {
      kube::PodStatus status = failure.pod->status;
      status.phase = kube::Phase::kFailed;
      status.reason = failure.reason;
      cluster.promises.set_status(*present, status);
    }
    return nullptr;
  });
}

void SchedulerProcess::perform(const action::DeletePod& deletion) {
  request([&promises = cluster_.promises, uid = deletion.pod->meta.uid]() -> Callback {
    promises.finish_deletion(uid);
    return nullptr;
  });
}

void SchedulerProcess::perform(const action::RecordEvent& event) {
  world_.note("scheduler: {}: {}: {}", event.subject.name, event.reason, event.message);
}

// Neither of these may happen, since all pods have one priority and none has a claim.
void SchedulerProcess::perform(const action::Nominate& nomination) {
  world_.expect(false, "room is made for {}", nomination.pod->meta.name);
}

void SchedulerProcess::perform(const action::Patch& patch) {
  world_.expect(false, "a volume is bound for {}", patch.pod);
}

}  // namespace minion::simulation
