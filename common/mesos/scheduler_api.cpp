#include "common/mesos/scheduler_api.h"

#include "common/base/encoding.h"
#include "common/base/strings.h"

namespace minion::mesos {
namespace {

double in_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

struct SchedulerCallEncoder {
  const FrameworkId& framework;

  Json tagged(std::string_view type, Json body) const {
    Json json = Json::object({{"type", type}, {"framework_id", encode_id(framework)}});
    return json.set(to_lower(type), std::move(body));
  }

  static Json answer(const std::vector<OfferId>& offers, Duration refuse_for) {
    const auto encode = [](const OfferId& id) { return encode_id(id); };
    return Json::object({{"offer_ids", Json::array_of(offers, encode)},
                         {"filters", Json::object({{"refuse_seconds", in_seconds(refuse_for)}})}});
  }

  static Json about(const TaskId& task, const AgentId& agent) {
    Json json = Json::object({{"task_id", encode_id(task)}});
    if (!agent.empty()) json.set("agent_id", encode_id(agent));
    return json;
  }

  // JSON has no number for infinity, so Mesos reads this string. It refuses a limit for a resource
  // that the task has none of.
  static Json infinite_limits(const Amounts& requests) {
    const Json infinity = Json::object({{"value", "Infinity"}});
    Json limits = Json::object();
    if (requests.cpu > Millicpu()) limits.set("cpus", infinity);
    if (requests.memory > Bytes()) limits.set("mem", infinity);
    return limits;
  }

  Json operator()(const call::Accept& accept) const {
    Json executor = *accept.executor.info;
    executor.set("framework_id", encode_id(framework))
        .set("resources", encode_resources(accept.executor.resources));
    const Json tasks = Json::array_of(accept.tasks, [&](const call::TaskInfo& task) {
      Json json = about(task.id, accept.agent);
      json.set("name", task.name)
          .set("resources", encode_resources(task.resources))
          .set("executor", executor)
          .set("data", base64_encode(task.data));
      if (task.unlimited) json.set_unless_empty("limits", infinite_limits(task.resources.total()));
      return json;
    });
    const Json launch =
        Json::object({{"type", "LAUNCH"}, {"launch", Json::object({{"task_infos", tasks}})}});
    return tagged(
        "ACCEPT",
        answer(accept.offers, accept.refuse_for).set("operations", Json::array({launch})));
  }
  Json operator()(const call::Decline& decline) const {
    return tagged("DECLINE", answer(decline.offers, decline.refuse_for));
  }
  Json operator()(const call::Revive& /*revive*/) const { return tagged("REVIVE", Json::object()); }
  Json operator()(const call::Suppress& /*suppress*/) const {
    return tagged("SUPPRESS", Json::object());
  }
  Json operator()(const call::Kill& kill) const {
    return tagged("KILL", about(kill.task, kill.agent));
  }
  Json operator()(const call::Acknowledge& update) const {
    return tagged("ACKNOWLEDGE",
                  about(update.task, update.agent).set("uuid", base64_encode(update.uuid)));
  }
  Json operator()(const call::Reconcile& reconcile) const {
    const auto encode = [](const auto& task) { return about(task.first, task.second); };
    return tagged("RECONCILE", Json::object({{"tasks", Json::array_of(reconcile.tasks, encode)}}));
  }
  Json operator()(const call::Shutdown& shutdown) const {
    return tagged("SHUTDOWN", Json::object({{"executor_id", encode_id(shutdown.executor)},
                                            {"agent_id", encode_id(shutdown.agent)}}));
  }
  Json operator()(const call::Message& message) const {
    return tagged("MESSAGE", Json::object({{"executor_id", encode_id(message.executor)},
                                           {"agent_id", encode_id(message.agent)},
                                           {"data", base64_encode(message.data)}}));
  }
};

Offer decode_offer(JsonView json) {
  return {.id = decode_id<OfferId>(json["id"]),
          .agent = decode_id<AgentId>(json["agent_id"]),
          .role = json["allocation_info"]["role"].string(),
          .resources = decode_resources(json["resources"]),
          .executors = json["executor_ids"].map(decode_id<ExecutorId>)};
}

}  // namespace

Json encode_subscription(const FrameworkInfo& framework) {
  Json capabilities = Json::array();
  for (const char* type :
       {"MULTI_ROLE", "PARTITION_AWARE", "RESERVATION_REFINEMENT", "TASK_KILLING_STATE"}) {
    capabilities.push(Json::object({{"type", type}}));
  }
  Json info = Json::object({{"user", framework.user},
                            {"name", framework.name},
                            {"roles", framework.roles},
                            {"checkpoint", true},
                            {"failover_timeout", in_seconds(framework.failover_timeout)},
                            {"capabilities", capabilities}});
  info.set_unless_empty("principal", framework.principal)
      .set_unless_empty("webui_url", framework.webui_url);
  Json json = Json::object({{"type", "SUBSCRIBE"}});
  if (!framework.id.empty()) {
    info.set("id", encode_id(framework.id));
    json.set("framework_id", encode_id(framework.id));
  }
  return json.set("subscribe",
                  Json::object({{"framework_info", info}, {"suppressed_roles", framework.roles}}));
}

Json encode_scheduler_call(const FrameworkId& framework, const SchedulerCall& call) {
  return std::visit(SchedulerCallEncoder{framework}, call);
}

SchedulerEvent decode_scheduler_event(JsonView json) {
  const std::string type = to_lower(json["type"].text());
  const JsonView body = json[type];
  if (type == "subscribed") return event::Subscribed{decode_id<FrameworkId>(body["framework_id"])};
  if (type == "offers") return event::Offers{body["offers"].map(decode_offer)};
  if (type == "rescind") return event::Rescind{decode_id<OfferId>(body["offer_id"])};
  if (type == "update") return event::Update{decode_task_status(body["status"])};
  if (type == "error") return event::Error{body["message"].string()};
  if (type == "failure") {
    return event::Failure{decode_id<AgentId>(body["agent_id"]),
                          decode_id<ExecutorId>(body["executor_id"]),
                          static_cast<int>(body["status"].integer())};
  }
  if (type == "message") {
    return event::Message{decode_id<AgentId>(body["agent_id"]),
                          decode_id<ExecutorId>(body["executor_id"]),
                          base64_decode(body["data"].text()).value_or("")};
  }
  return event::Other{};
}

}  // namespace minion::mesos
