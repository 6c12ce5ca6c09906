#include "bench.h"

#include "common/contract/names.h"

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

mesos::Lot lot(std::int64_t cpus, std::int64_t mebibytes_of_memory, const std::string& role) {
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
  mesos::Lot all = lot(8, 8192);
  all.amounts.disk = mebibytes(1024);
  all.amounts.ports.add({31000, 31009});
  made.resources.add(all);
  return made;
}

Settings test_settings() {
  return {.executor = {.id = mesos::ExecutorId("minion-1"),
                       .info = std::make_shared<const Json>(json("{'name': 'one'}")),
                       .size = {Millicpu(250), mebibytes(64)}}};
}

Bench::Bench(std::vector<mesos::Agent> cluster, Settings settings) : agents(std::move(cluster)) {
  restart(std::move(settings));
}

void Bench::restart(Settings settings) {
  core_ = std::make_unique<Core>(std::move(settings), random_);
  forget_actions();
  for (const auto& [name, known] : pods_) core_->pod_changed(nullptr, known, now_);
  for (const auto& [name, node] : nodes) core_->node_changed(nullptr, node, now_);
  subscribe();
}

void Bench::subscribe() {
  event(mesos::event::Subscribed{});
  survey();
}

void Bench::survey() {
  core_->surveyed({now_, agents, executors}, now_);
  decide();
  register_nodes();
}

void Bench::register_nodes() {
  for (const NodePlan& each : core_->node_plans()) {
    if (each.remove || (each.present && each.present->meta.annotations == each.annotations))
      continue;
    Node node = decode_node(encode_new_node(each, WallTime()));
    if (each.present) {
      node = *each.present;
      node.meta.annotations = each.annotations;
    }
    nodes[each.name] = std::make_shared<const Node>(node);
    core_->node_changed(each.present, nodes[each.name], now_);
  }
  decide();
}

void Bench::decide() {
  Decision decision = core_->decide(now_);
  next_ = decision.next;
  for (Action& action : decision.actions) {
    if (const auto* news = std::get_if<action::Announce>(&action); news && news->warning) {
      warnings_[news->subject.name] = news->message;
    }
    const auto* call = std::get_if<mesos::SchedulerCall>(&action);
    if (const auto* accept = call ? std::get_if<mesos::call::Accept>(call) : nullptr) {
      executors[accept->agent] = accept->executor;
      for (const auto& task : accept->tasks) in_use_[task.id] = {accept->agent, task.resources};
    }
    actions_.push_back(std::move(action));
  }
}

// The core is asked only when it said that it should be, so a forgotten deadline shows.
void Bench::pass(Duration time) {
  const TimePoint end = now_ + time;
  for (int turns = 0; next_ <= end; ++turns) {
    ASSERT_LT(turns, 10'000) << "the core never rests";
    now_ = std::max(now_, next_);
    decide();
  }
  now_ = end;
}

void Bench::put_pod(const Json& pod) {
  Pod decoded = decode_pod(pod);
  decoded.meta.resource_version = std::to_string(++serial_);
  const PodPointer after = std::make_shared<const Pod>(std::move(decoded));
  core_->pod_changed(std::exchange(pods_[after->meta.name], after), after, now_);
  decide();
}

void Bench::delete_pod(const std::string& name) {
  core_->pod_changed(pods_.extract(name).mapped(), nullptr, now_);
  decide();
}

void Bench::change_node(const std::string& name, const std::function<void(Node&)>& change) {
  Node node = nodes[name] ? *nodes[name] : Node{.meta = {.name = name}};
  change(node);
  const NodePointer after = std::make_shared<const Node>(node);
  core_->node_changed(std::exchange(nodes[name], after), after, now_);
  decide();
}

void Bench::event(const mesos::SchedulerEvent& event) {
  core_->mesos_event(event, now_);
  decide();
}

void Bench::update(const Launch& launch, mesos::TaskStatus status) {
  status.task = launch.task.id;
  status.agent = launch.agent;
  if (status.state >= mesos::TaskState::kFinished) in_use_.erase(launch.task.id);
  event(mesos::event::Update{status});
}

void Bench::offer(const std::string& role) {
  mesos::event::Offers batch;
  for (const mesos::Agent& each : agents) {
    mesos::Offer made{mesos::OfferId(fmt::format("O{}", ++serial_)), each.id, role};
    for (mesos::Lot part : each.resources.lots()) {
      part.allocated_to = role;
      if (part.reserved_for.empty() || part.reserved_for == role) made.resources.add(part);
    }
    const auto subtract = [&](const mesos::Resources& used) {
      for (const mesos::Lot& part : used.lots()) {
        made.resources.take(part.amounts, {part.reserved_for.empty() ? "*" : part.reserved_for});
      }
    };
    for (const auto& [task, use] : in_use_) {
      if (use.first == each.id) subtract(use.second);
    }
    if (const mesos::Executor* executor = find_in(executors, each.id)) {
      subtract(executor->resources);
      made.executors = {executor->id};
    }
    batch.offers.push_back(std::move(made));
  }
  event(batch);
}

std::string Bench::place(const Json& pod) {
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

Launch Bench::run(const std::string& name, const std::string& spec) {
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

void Bench::show_bound(const Launch& launch, const std::string& spec, const std::string& status) {
  const std::string metadata =
      fmt::format("'annotations': {{'{}': '{}', '{}': '{}'}}", contract::kTaskIdAnnotation,
                  launch.task.id, contract::kAgentIdAnnotation, launch.agent);
  put_pod(pod_json(launch.placement.pod_name,
                   fmt::format("'nodeName': '{}'{}{}", launch.placement.node_name,
                               spec.empty() ? "" : ",", spec),
                   metadata, status));
}

std::vector<Launch> Bench::take_launches() {
  std::vector<Launch> launches;
  for (const mesos::call::Accept& accept : take<mesos::call::Accept>()) {
    for (const mesos::call::TaskInfo& task : accept.tasks) {
      launches.push_back({accept.agent, task, contract::decode_placement(task.data).value()});
    }
  }
  return launches;
}

std::string Bench::last_warning(const std::string& subject) const {
  const std::string* warning = find_in(warnings_, subject);
  return warning != nullptr ? *warning : "";
}

NodePlan Bench::plan(const std::string& node) const {
  for (const NodePlan& each : core_->node_plans()) {
    if (each.name == node) return each;
  }
  return {};
}

}  // namespace minion::scheduler
