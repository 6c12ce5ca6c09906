#include "scheduler/shell/agent_client.h"

namespace minion::scheduler {
namespace {

constexpr Duration kAgentTimeout = 10s;

http::ClientOptions towards_agents(const Masters& masters) {
  http::ClientOptions options{.tls = masters.credentials.tls.value_or(http::TlsOptions()),
                              .connect_timeout = 5s};
  // The master knows an agent by its address, which its certificate need not name.
  options.tls.any_name = true;
  return options;
}

}  // namespace

AgentClient::AgentClient(Loop& loop, const Masters& masters)
    : speaks_tls_(masters.credentials.tls.has_value()), http_(loop, towards_agents(masters)) {}

std::string AgentClient::url_of(const mesos::Agent& agent, std::string_view path) const {
  return fmt::format("{}://{}:{}{}", speaks_tls_ ? "https" : "http", agent.ip, agent.port, path);
}

// An agent may hide its flags, so this sends it a call without credentials. The call is a
// heartbeat, which changes nothing.
Task<Result<bool>> AgentClient::authenticates_executors(mesos::Agent agent) {
  const Json nobody = Json::object({{"value", "minion-scheduler"}});
  const Json call =
      Json::object({{"type", "HEARTBEAT"}, {"framework_id", nobody}, {"executor_id", nobody}});
  const http::Request request{.method = "POST",
                              .url = url_of(agent, "/api/v1/executor"),
                              .headers = {{"Content-Type", "application/json"}},
                              .body = call.dump(),
                              .timeout = kAgentTimeout,
                              .max_body = kibibytes(64)};
  const auto answer = co_await http_.send(request);
  if (answer && (answer->ok() || answer->status == http::kUnauthorized)) co_return !answer->ok();
  co_return fail("the scheduler cannot see whether the agent at {}:{} authenticates executors: {}",
                 agent.ip, agent.port,
                 answer ? fmt::format("it answers {}", answer->status) : answer.error().message);
}

Task<Result<StringMap>> AgentClient::get_flags(mesos::Agent agent) {
  const http::Request request{
      .url = url_of(agent, "/flags"), .timeout = kAgentTimeout, .max_body = mebibytes(1)};
  const auto answer = co_await http_.send(request);
  if (!answer) co_return fail(answer.error());
  if (!answer->ok()) {
    co_return fail(Error{fmt::format("it answers {}", answer->status),
                         code_of(mesos::decode_refusal(answer->status))});
  }
  const auto json = Json::parse(answer->body);
  if (!json || !(*json)["flags"]) co_return fail("its answer is not that of a Mesos agent");
  co_return (*json)["flags"].string_map();
}

}  // namespace minion::scheduler
