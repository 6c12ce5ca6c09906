#include "harness.h"

#include "common/contract/names.h"
#include "scheduler/core/nodes/node_writes.h"

namespace minion::scheduler {

Json json(std::string text) {
  std::replace(text.begin(), text.end(), '\'', '"');
  const auto parsed = Json::parse(text);
  EXPECT_TRUE(test::succeeded(parsed)) << text;
  return parsed.value_or(Json());
}

Json pod_json(const std::string& name, const std::string& spec, const std::string& metadata,
              const std::string& status) {
  Json meta = json("{" + metadata + "}");
  meta.set("name", name).set("uid", name).set("namespace", meta["namespace"].string("default"));
  Json full_spec = json("{" + spec + "}");
  if (!full_spec["containers"]) full_spec.set("containers", json("[{'name': 'main'}]"));
  return Json::object(
      {{"metadata", meta}, {"spec", full_spec}, {"status", json("{" + status + "}")}});
}

std::string container(const std::string& members) {
  return "'containers': [{'name': 'main', " + members + "}]";
}

std::string requests(const std::string& cpu, const std::string& memory) {
  return container("'resources': {'requests': {'cpu': '" + cpu + "', 'memory': '" + memory + "'}}");
}

mesos::ResourceGroup resource_group(std::int64_t cpus, std::int64_t mebibytes_of_memory,
                                    const std::string& role) {
  return {.reserved_for = role,
          .reservations = role.empty() ? "" : json("[{'role': '" + role + "'}]").dump(),
          .amounts = {Millicpu(cpus * 1000), mebibytes(mebibytes_of_memory)}};
}

mesos::Agent agent(const std::string& name, StringMap attributes) {
  mesos::Agent made{.id = mesos::AgentId(name),
                    .hostname = name,
                    .ip = "10.0.0.1",
                    .connected = true,
                    .has_task_limits = true,
                    .attributes = std::move(attributes)};
  mesos::ResourceGroup all = resource_group(8, 8192);
  all.amounts.disk = mebibytes(1024);
  all.amounts.ports.add({31000, 31009});
  made.resources.add(all);
  return made;
}

Settings test_settings() {
  return {.pod_network = "bridge",
          .host_port_endpoints = true,
          .executor = {.id = mesos::ExecutorId("minion-1"),
                       .info = std::make_shared<const Json>(json("{'name': 'one'}")),
                       .size = {Millicpu(250), mebibytes(64)}}};
}

Settings settings_for_network(const std::string& network, bool host_port_endpoints) {
  Settings settings = test_settings();
  settings.pod_network = network;
  settings.host_port_endpoints = host_port_endpoints;
  settings.executor.id = mesos::ExecutorId("minion-" + network);
  settings.executor.info = std::make_shared<const Json>(json(fmt::format(
      "{{'command': {{'arguments': ['--pod-network={}', '--host-port-endpoints={}']}}}}", network,
      host_port_endpoints)));
  return settings;
}

CoreHarness::CoreHarness(std::vector<mesos::Agent> cluster, Settings settings,
                         std::vector<Plugin> plugins)
    : agents(std::move(cluster)), plugins_(std::move(plugins)) {
  restart(std::move(settings));
}

void CoreHarness::restart(Settings settings) {
  core_ = std::make_unique<Core>(std::move(settings), random_, plugins_);
  forget_actions();
  for (const auto& [name, known] : pods_) core_->pod_changed(nullptr, known, now_);
  for (const auto& [name, node] : nodes) core_->node_changed(nullptr, node, now_);
  for (const auto& [name, service] : services_) core_->service_changed(nullptr, service, now_);
  subscribe();
}

void CoreHarness::subscribe() {
  event(mesos::event::Subscribed{});
  poll_master();
}

// The minion task shares the fate of a launch that started its executor or failed to.
void CoreHarness::follow_executor(const mesos::AgentId& id, const mesos::TaskStatus& cause) {
  const Launch* minion = find_in(minion_tasks, id);
  const TrackedTask* task = minion != nullptr ? core_->tasks().find(minion->task.id) : nullptr;
  if (task == nullptr || task->stage != TrackedTask::Stage::kStaging) return;
  if (cause.state == mesos::TaskState::kStaging) return;
  mesos::TaskStatus status = cause;
  status.uuid.clear();
  if (cause.state <= mesos::TaskState::kFinished) status = {.state = mesos::TaskState::kRunning};
  update(Launch(*minion), status);
}

void CoreHarness::end_minion_tasks_without_executors() {
  for (const auto& [id, launch] : std::map(minion_tasks)) {
    if (executors.contains(id)) continue;
    update(launch, {.state = mesos::TaskState::kKilled, .source = "SOURCE_EXECUTOR"});
  }
}

void CoreHarness::poll_master() {
  end_minion_tasks_without_executors();
  for (mesos::Agent& each : agents) each.allocated = used_on(each.id);
  mesos::AgentExecutors listed = phantoms;
  listed.insert(executors.begin(), executors.end());
  core_->master_polled({now_, agents, listed, windows, WallTime() + 24h}, now_);
  decide();
  register_nodes();
}

void CoreHarness::register_nodes() {
  for (const NodePlan& each : core_->node_plans()) {
    if (each.remove || (each.present && each.present->meta.annotations == each.annotations))
      continue;
    Node node = decode_node(encode_new_node(each, WallTime()));
    if (each.present) {
      const std::optional<Subnet> range = node.allocated_range;
      node = *each.present;
      node.allocated_range = range;
      node.meta.annotations = each.annotations;
      node.cordoned = each.cordon.value_or(node.cordoned);
    }
    nodes[each.name] = std::make_shared<const Node>(node);
    core_->node_changed(each.present, nodes[each.name], now_);
  }
  decide();
}

bool CoreHarness::is_phantom(const mesos::ExecutorId& id) const {
  return std::ranges::any_of(phantoms, [&](const auto& entry) { return entry.second.id == id; });
}

void CoreHarness::decide() {
  Decision decision = core_->decide(now_);
  next_ = decision.next;
  for (Action& action : decision.actions) {
    if (const auto* event_action = std::get_if<action::RecordEvent>(&action);
        event_action && event_action->warning) {
      warnings_[event_action->subject.name] = event_action->message;
    }
    const auto* call = std::get_if<mesos::SchedulerCall>(&action);
    if (const auto* accept = call ? std::get_if<mesos::call::Accept>(call) : nullptr) {
      if (!is_phantom(accept->executor.id)) executors[accept->agent] = accept->executor;
      for (const auto& task : accept->tasks) {
        in_use_[task.id] = {accept->agent, task.resources};
        if (contract::is_minion_task(task.id)) minion_tasks[accept->agent] = {accept->agent, task};
      }
    }
    actions_.push_back(std::move(action));
  }
}

// The core decides only at the times that it has asked for, so a test notices a forgotten deadline.
void CoreHarness::pass(Duration time) {
  const TimePoint end = now_ + time;
  for (int turns = 0; next_ <= end; ++turns) {
    ASSERT_LT(turns, 10'000) << "the core never rests";
    now_ = std::max(now_, next_);
    decide();
  }
  now_ = end;
}

void CoreHarness::put_pod(const Json& pod) {
  Pod decoded = decode_pod(pod);
  decoded.meta.resource_version = std::to_string(++serial_);
  const PodPointer after = std::make_shared<const Pod>(std::move(decoded));
  core_->pod_changed(std::exchange(pods_[after->meta.name], after), after, now_);
  decide();
}

void CoreHarness::delete_pod(const std::string& name) {
  core_->pod_changed(pods_.extract(name).mapped(), nullptr, now_);
  decide();
}

void CoreHarness::change_node(const std::string& name, const std::function<void(Node&)>& change) {
  Node node = nodes[name] ? *nodes[name] : Node{.meta = {.name = name}};
  change(node);
  const NodePointer after = std::make_shared<const Node>(node);
  core_->node_changed(std::exchange(nodes[name], after), after, now_);
  decide();
}

void CoreHarness::put_service(const std::string& name, const std::string& spec) {
  const auto after = std::make_shared<const Service>(decode_service(json(fmt::format(
      "{{'metadata': {{'namespace': 'default', 'name': '{0}', 'uid': '{0}'}}, 'spec': {{{1}}}}}",
      name, spec))));
  core_->service_changed(std::exchange(services_[name], after), after, now_);
  decide();
}

void CoreHarness::put_claim(const Json& claim) {
  put_storage(decode_storage_claim(claim));
}

void CoreHarness::put_volume(const Json& volume) {
  put_storage(decode_storage_volume(volume));
}

void CoreHarness::put_class(const Json& storage_class) {
  put_storage(decode_storage_class(storage_class));
}

void CoreHarness::put_budget(const std::string& name, const std::string& app, int allowed) {
  const Budget budget = decode_budget(
      json("{'metadata': {'namespace': 'default', 'name': '" + name +
           "'}, 'spec': {'selector': {'matchLabels': {'app': '" + app +
           "'}}}, 'status': {'disruptionsAllowed': " + std::to_string(allowed) + "}}"));
  core_->budget_changed(nullptr, std::make_shared<Budget>(budget), now_);
  decide();
}

std::vector<std::string> CoreHarness::evictions(Duration after) {
  pass(after);
  poll_master();
  std::vector<std::string> names;
  for (const action::Evict& each : take<action::Evict>()) {
    names.push_back(each.pod->meta.name);
    evictions_.insert_or_assign(names.back(), each);
  }
  return names;
}

void CoreHarness::answer_eviction(const std::string& name, const Result<>& outcome) {
  core_->eviction_ended(evictions_.at(name), outcome, now_);
  decide();
}

mesos::Resources CoreHarness::used_on(const mesos::AgentId& id) const {
  mesos::Resources used;
  for (const auto& [task, use] : in_use_) {
    if (use.first == id) used.add(use.second);
  }
  if (const mesos::Executor* executor = find_in(executors, id)) used.add(executor->resources);
  for (const auto& [agent, phantom] : phantoms) {
    if (agent == id) used.add(phantom.resources);
  }
  if (const mesos::Resources* theirs = find_in(held_by_others, id)) used.add(*theirs);
  return used;
}

void CoreHarness::delete_node(const std::string& name) {
  core_->node_changed(nodes.extract(name).mapped(), nullptr, now_);
  decide();
}

void CoreHarness::event(const mesos::SchedulerEvent& event) {
  core_->mesos_event(event, now_);
  decide();
}

void CoreHarness::update(const Launch& launch, mesos::TaskStatus status) {
  if (!contract::is_minion_task(launch.task.id)) {
    follow_executor(launch.agent, status);
  } else if (status.state >= mesos::TaskState::kFinished) {
    minion_tasks.erase(launch.agent);
  }
  status.task = launch.task.id;
  status.agent = launch.agent;
  if (status.state >= mesos::TaskState::kFinished) in_use_.erase(launch.task.id);
  event(mesos::event::Update{status});
}

void CoreHarness::offer(const std::string& role) {
  end_minion_tasks_without_executors();
  mesos::event::Offers batch;
  for (const mesos::Agent& each : agents) {
    mesos::Offer made{mesos::OfferId(fmt::format("O{}", ++serial_)), each.id, role};
    for (mesos::ResourceGroup part : each.resources.groups()) {
      part.allocated_to = role;
      if (part.reserved_for.empty() || part.reserved_for == role) made.resources.add(part);
    }
    const mesos::Resources used = used_on(each.id);
    for (const mesos::ResourceGroup& part : used.groups()) {
      made.resources.take(part.amounts, {part.reserved_for.empty() ? "*" : part.reserved_for});
    }
    if (const mesos::Executor* executor = find_in(executors, each.id))
      made.executors = {executor->id};
    for (const auto& [agent, phantom] : phantoms) {
      if (agent == each.id) made.executors.push_back(phantom.id);
    }
    batch.offers.push_back(std::move(made));
  }
  event(batch);
}

std::string CoreHarness::place(const Json& pod) {
  put_pod(pod);
  const std::string name = pod["metadata"]["name"].string();
  if (!take<action::ReadPod>().empty()) core_->pod_read(kube::Uid(name), pods_[name], now_);
  decide();
  pass(1s);
  offer();
  for (const Launch& launch : take_launches()) {
    if (launch.placement.pod_name == name) return launch.placement.node_name;
  }
  pass(5s);
  return last_warning(name);
}

Launch CoreHarness::run(const std::string& name, const std::string& spec) {
  put_pod(pod_json(name, spec));
  pass(1s);
  offer();
  Launch launch = take_launches().at(0);
  update(launch, {.state = mesos::TaskState::kStarting, .uuid = "starting"});
  core_->bind_ended(launch.task.id, {}, now_);
  show_bound(launch, spec);
  update(launch, {.state = mesos::TaskState::kRunning, .uuid = "running"});
  forget_actions();
  return launch;
}

Launch CoreHarness::settle(Json pod) {
  put_pod(pod);
  const std::string name = pod["metadata"]["name"].string();
  if (!take<action::ReadPod>().empty()) core_->pod_read(kube::Uid(name), pods_[name], now_);
  decide();
  pass(1s);
  offer();
  Launch launch = take_launches().at(0);
  bind(launch, std::move(pod));
  forget_actions();
  return launch;
}

void CoreHarness::bind(const Launch& launch, Json pod) {
  update(launch, {.state = mesos::TaskState::kStarting, .uuid = "starting"});
  StringMap annotations = take<action::Bind>().at(0).annotations;
  annotations.merge(pod["metadata"]["annotations"].string_map());
  core_->bind_ended(launch.task.id, {}, now_);
  pod.set("metadata", Json(pod["metadata"]).set("annotations", annotations))
      .set("spec", Json(pod["spec"]).set("nodeName", launch.placement.node_name))
      .set("status", json("{'phase': 'Running', 'startTime': '2026-01-01T00:00:00Z', "
                          "'conditions': [{'type': 'Ready', 'status': 'True'}]}"));
  put_pod(pod);
  update(launch, {.state = mesos::TaskState::kRunning, .uuid = "running"});
}

void CoreHarness::end(const Launch& launch) {
  delete_pod(launch.placement.pod_name);
  update(launch, {.state = mesos::TaskState::kKilled, .source = "SOURCE_EXECUTOR"});
}

void CoreHarness::show_bound(const Launch& launch, const std::string& spec,
                             const std::string& status) {
  const std::string metadata =
      fmt::format("'annotations': {{'{}': '{}', '{}': '{}'}}", contract::kTaskIdAnnotation,
                  launch.task.id, contract::kAgentIdAnnotation, launch.agent);
  put_pod(pod_json(launch.placement.pod_name,
                   fmt::format("'nodeName': '{}'{}{}", launch.placement.node_name,
                               spec.empty() ? "" : ",", spec),
                   metadata, status));
}

std::vector<Launch> CoreHarness::take_launches() {
  std::vector<Launch> launches;
  for (const mesos::call::Accept& accept : take<mesos::call::Accept>()) {
    for (const mesos::call::TaskInfo& task : accept.tasks) {
      if (contract::is_minion_task(task.id) && accept.tasks.size() > 1) continue;
      launches.push_back({accept.agent, task,
                          contract::decode_placement(task.data).value_or(contract::Placement())});
    }
  }
  return launches;
}

std::string CoreHarness::last_warning(const std::string& subject) const {
  const std::string* warning = find_in(warnings_, subject);
  return warning != nullptr ? *warning : "";
}

NodePlan CoreHarness::plan(const std::string& node) const {
  for (const NodePlan& each : core_->node_plans()) {
    if (each.name == node) return each;
  }
  return {};
}

}  // namespace minion::scheduler
