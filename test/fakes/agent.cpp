#include "test/fakes/agent.h"

#include "common/base/encoding.h"

namespace minion::fakes {
namespace {

namespace events = mesos::to_executor;

Json encode_amounts(const mesos::Amounts& amounts) {
  mesos::Resources resources;
  resources.add(mesos::ResourceGroup{.amounts = amounts});
  return encode_resources(resources);
}

Json encode_event(const events::Event& event) {
  if (const auto* launch = std::get_if<events::Launch>(&event)) {
    const mesos::LaunchedTask& task = launch->task;
    const Json info = Json::object({{"task_id", encode_id(task.id)},
                                    {"name", task.name},
                                    {"agent_id", encode_id(task.agent)},
                                    {"resources", encode_amounts(task.resources)},
                                    {"data", base64_encode(task.data)}});
    return Json::object({{"type", "LAUNCH"}, {"launch", Json::object({{"task", info}})}});
  }
  if (const auto* kill = std::get_if<events::Kill>(&event)) {
    return Json::object(
        {{"type", "KILL"}, {"kill", Json::object({{"task_id", encode_id(kill->task)}})}});
  }
  if (const auto* acknowledged = std::get_if<events::Acknowledged>(&event)) {
    const Json body = Json::object(
        {{"task_id", encode_id(acknowledged->task)}, {"uuid", base64_encode(acknowledged->uuid)}});
    return Json::object({{"type", "ACKNOWLEDGED"}, {"acknowledged", body}});
  }
  if (const auto* message = std::get_if<events::Message>(&event)) {
    return Json::object(
        {{"type", "MESSAGE"}, {"message", Json().set("data", base64_encode(message->data))}});
  }
  if (std::holds_alternative<events::Shutdown>(event)) return Json::object({{"type", "SHUTDOWN"}});
  const auto* subscribed = std::get_if<events::Subscribed>(&event);
  invariant(subscribed != nullptr, "the fake agent knows the event");
  const Json body = Json::object(
      {{"agent_info", Json().set("resources", encode_amounts(subscribed->agent_resources))},
       {"executor_info", Json().set("resources", encode_amounts(subscribed->executor_resources))}});
  return Json::object({{"type", "SUBSCRIBED"}, {"subscribed", body}});
}

}  // namespace

void AgentApi::tell(const events::Event& event) {
  if (!subscription_) return;
  const std::string record = encode_event(event).dump();
  subscription_->write(fmt::format("{}\n{}", record.size(), record));
}

void AgentApi::drop_subscription() {
  if (const auto call = std::exchange(subscription_, nullptr)) call->reset();
}

void AgentApi::on_subscribe(const std::set<mesos::TaskId>& /*tasks*/,
                            const std::vector<mesos::TaskStatus>& unacknowledged) {
  tell(subscribed);
  for (const mesos::TaskStatus& update : unacknowledged) on_update(update);
}

void AgentApi::on_update(const mesos::TaskStatus& update) {
  updates.push_back(update);
  if (acknowledges) tell(events::Acknowledged{update.task, update.uuid});
}

void AgentApi::serve(const std::shared_ptr<HttpCall>& call) {
  const Json body = Json::parse(call->request.body).value();
  if (body["type"].text() == "SUBSCRIBE") return subscribe(call, body["subscribe"]);
  if (!subscription_) return call->reply(403, "Executor is not subscribed");
  if (body["update"]) on_update(mesos::decode_task_status(body["update"]["status"]));
  if (body["message"]) on_message(base64_decode(body["message"]["data"].text()).value());
  call->reply(202, "");
}

void AgentApi::subscribe(const std::shared_ptr<HttpCall>& call, JsonView lists) {
  if (!call->is_open()) return;
  drop_subscription();
  subscription_ = call;
  call->begin();
  call->on_client_gone = [this] {
    subscription_.reset();
    on_unsubscribe();
  };
  std::set<mesos::TaskId> tasks;
  for (const JsonView task : lists["unacknowledged_tasks"].items()) {
    tasks.insert(mesos::decode_id<mesos::TaskId>(task["task_id"]));
  }
  on_subscribe(tasks, lists["unacknowledged_updates"].map([](JsonView update) {
    return mesos::decode_task_status(update["status"]);
  }));
}

}  // namespace minion::fakes
