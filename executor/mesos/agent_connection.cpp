#include "executor/mesos/agent_connection.h"

#include <cerrno>

#include "common/base/backoff.h"
#include "common/base/strings.h"
#include "common/mesos/recordio.h"
#include "common/mesos/refusal.h"
#include "common/mesos/tls.h"

namespace minion::executor {
namespace {

// The SUBSCRIBED event repeats the whole ExecutorInfo, with the zip of static pods in it.
constexpr Bytes kLargestAgentEvent = mebibytes(8);
constexpr Duration kFirstSubscriptionWait = 1min;

Error agent_refusal(const http::Response& response) {
  return {fmt::format("HTTP status {}: {}", response.status, printable(trim(response.body))),
          code_of(mesos::decode_refusal(response.status))};
}

std::string_view remedy_for(const Error& cause) {
  if (cause.is(mesos::Refusal::kNotAllowed)) {
    return "it refuses this executor's token; check that its --jwt_secret_key has not changed";
  }
  if (cause.as<mesos::Refusal>() || cause.is_errno(ECONNREFUSED)) return "check that it runs";
  return "check that it runs, and that --mesos-tls is given if, and only if, it speaks TLS";
}

}  // namespace

Result<http::TlsOptions> tls_towards_agent(const mesos::ExecutorEnvironment& self) {
  if (!self.tls) return {};
  auto tls = mesos::read_tls_files(self.ca_file, self.certificate_file, self.key_file);
  if (!tls) return fail(tls.error(), "the agent's LIBPROCESS_SSL_ variables");
  tls->any_name = true;
  tls->insecure = self.ca_file.empty();
  return tls;
}

AgentConnection::AgentConnection(Loop& loop, mesos::ExecutorEnvironment self,
                                 std::unique_ptr<http::Transport> transport, TaskStore& task_store,
                                 Handlers handlers)
    : loop_(loop),
      self_(std::move(self)),
      task_store_(task_store),
      updates_(task_store),
      handlers_(std::move(handlers)),
      http_(std::move(transport)),
      subscriber_(loop, stay_subscribed()) {}

http::Request AgentConnection::request(const Json& call, Duration timeout) const {
  http::Headers headers = {{"Content-Type", "application/json"}, {"Accept", "application/json"}};
  if (!self_.token.empty()) headers.emplace_back("Authorization", "Bearer " + self_.token);
  return {.method = "POST",
          .url = fmt::format("{}://{}/api/v1/executor", self_.tls ? "https" : "http",
                             self_.agent_endpoint),
          .headers = std::move(headers),
          .body = call.dump(),
          .timeout = timeout,
          .max_body = kibibytes(64)};
}

void AgentConnection::send_message(Topic topic, std::string_view data) {
  if (subscribed())
    messengers_[topic] = Job(loop_, post(mesos::executor_message_call(self_, data)));
}

Task<> AgentConnection::post(Json call) {
  std::ignore = co_await http_->send(request(call, 10s));
}

Task<> AgentConnection::stay_subscribed() {
  // A restarted agent kills the executors that are not back within `longest_retry_gap`.
  Backoff backoff(20ms, std::clamp<Duration>(self_.longest_retry_gap / 8, 20ms, 250ms));
  Random random = loop_.make_random();
  TimePoint give_up = loop_.now() + self_.recovery_timeout.value_or(kFirstSubscriptionWait);
  for (;;) {
    const Error cause = co_await subscribe();
    if (subscribed()) {
      sender_.cancel();
      backoff.reset();
      give_up = loop_.now() + self_.recovery_timeout.value_or(0s);
    }
    warning_.report(fmt::format("cannot reach the Mesos agent at {}: {}; {}", self_.agent_endpoint,
                                cause.message, remedy_for(cause)));
    if (loop_.now() >= give_up) handlers_.shut_down("the Mesos agent has not come back");
    co_await sleep(loop_, backoff.next(random));
  }
}

// The agent's heartbeats are half an hour apart, so only a closed connection says that it is gone.
Task<Error> AgentConnection::subscribe() {
  const UpdateQueue::Unacknowledged open = updates_.take_all(loop_.now());
  const Json call = mesos::executor_subscribe_call(self_, open.tasks, open.updates);
  auto stream = co_await http_->open(request(call, 0s));
  if (!stream) co_return stream.error();
  if (!stream->head().ok()) {
    const auto response = co_await stream->read_rest(kibibytes(64));
    co_return agent_refusal(response.value_or(stream->head()));
  }
  mesos::EventStream events(std::move(*stream), kLargestAgentEvent);
  for (;;) {
    const auto event = co_await events.next();
    if (!event) co_return event.error();
    handle(mesos::decode_executor_event(*event));
  }
}

void AgentConnection::handle(mesos::to_executor::Event event) {
  namespace events = mesos::to_executor;
  if (const auto* subscription = std::get_if<events::Subscribed>(&event)) {
    log::info("subscribed to the Mesos agent at {}, holding {} tasks", self_.agent_endpoint,
              task_store_.records().size());
    warning_.clear();
    sender_ = Job(loop_, send_updates());
    handlers_.subscribed(*subscription);
  } else if (auto* launch = std::get_if<events::Launch>(&event)) {
    log::info("task {}: launched", launch->task.id);
    task_store_.launch(std::move(launch->task), loop_.wall_time());
  } else if (const auto* kill = std::get_if<events::Kill>(&event)) {
    log::info("task {}: Mesos asks to kill it", kill->task);
    task_store_.kill(kill->task, kill->grace, loop_.wall_time());
  } else if (const auto* acknowledged = std::get_if<events::Acknowledged>(&event)) {
    updates_.settle(acknowledged->task, acknowledged->uuid);
  } else if (const auto* message = std::get_if<events::Message>(&event)) {
    return handlers_.message(message->data);
  } else if (std::holds_alternative<events::Shutdown>(event)) {
    handlers_.shut_down("Mesos is shutting the executor down");
  } else if (const auto* error = std::get_if<events::Error>(&event)) {
    log::error("the Mesos agent says: {}", error->message);
  }
  handlers_.tasks_changed();
}

Task<> AgentConnection::send_updates() {
  for (;;) {
    const std::size_t tasks = task_store_.records().size();
    const std::optional<mesos::TaskStatus> update = updates_.take_next(loop_.now());
    if (task_store_.records().size() != tasks) handlers_.tasks_changed();
    if (!update) {
      const Duration wait =
          updates_.awaits_answers() ? UpdateQueue::kAcknowledgementTimeout : Duration(1h);
      co_await unsent_.wait_at_most(loop_, wait);
      continue;
    }
    const auto answer = co_await http_->send(request(executor_update_call(self_, *update), 10s));
    if (answer && answer->ok()) continue;
    if (answer && answer->status == 400) {
      log::error("task {}: the Mesos agent refuses {}: {}", update->task, to_string(update->state),
                 agent_refusal(*answer).message);
      updates_.settle(update->task, update->uuid);
      handlers_.tasks_changed();
      continue;
    }
    // A restarted agent answers 503 until its executors have had their time to come back.
    updates_.put_back(*update);
    co_await sleep(loop_, 200ms);
  }
}

}  // namespace minion::executor
