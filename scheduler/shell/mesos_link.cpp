#include "scheduler/shell/mesos_link.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::scheduler {
namespace {

// Polling is needed because no event tells of a drain or a maintenance window, nor of a new agent
// while offers are suppressed. The interval runs from the start of one poll to the start of the
// next, which leaves a second to cordon a Node within 3 s.
constexpr Duration kPollInterval = 2s;
constexpr Duration kLeastBetweenPolls = 250ms;

// The master does nothing else while it builds an answer. So the pause before the next request is
// twice as long as the last answer took.
Duration pause_after(Duration answer_time, Duration longest) {
  return std::clamp(2 * answer_time, kLeastBetweenPolls, longest);
}

}  // namespace

MesosLink::MesosLink(Loop& loop, const Masters& masters, mesos::FrameworkInfo framework,
                     FrameworkStore& store, Handlers handlers)
    : loop_(loop),
      client_(loop, master_finder(loop, masters), masters.credentials),
      framework_(std::move(framework)),
      store_(store),
      handlers_(std::move(handlers)) {}

void MesosLink::send(mesos::SchedulerCall call) {
  if (!subscribed_) return;
  calls_.push_back(std::move(call));
  calls_wakeup_.notify();
}

void MesosLink::list_executors() {
  executors_wanted_ = true;
  poll_wakeup_.notify();
}

std::string MesosLink::problem() const {
  if (subscribed_) return poll_warning_.problem();
  return warning_.active() ? warning_.problem() : "it has not subscribed to Mesos yet";
}

Task<Error> MesosLink::run(mesos::FrameworkId id) {
  framework_.id = std::move(id);
  Random random = Random::from_entropy();
  for (Backoff backoff(250ms, 5s);;) {
    const TimePoint begun = Clock::now();
    const auto why = co_await subscribe_once();
    if (!why) co_return why.error();
    warning_.report(*why);
    if (Clock::now() - begun > 30s) backoff.reset();
    co_await sleep(loop_, backoff.next(random));
  }
}

Task<Result<std::string>> MesosLink::subscribe_once() {
  auto subscription = co_await client_.subscribe(framework_);
  if (!subscription && subscription.error().is(mesos::Refusal::kBadRequest)) {
    co_return classify_error(subscription.error().message, false);
  }
  if (!subscription) co_return with_remedy(subscription.error());
  const auto first = co_await subscription->events.next();
  if (!first) co_return "cannot subscribe to Mesos: " + first.error().message;
  const mesos::SchedulerEvent event = mesos::decode_scheduler_event(*first);
  if (const auto* error = std::get_if<mesos::event::Error>(&event)) {
    co_return classify_error(error->message, false);
  }
  const auto* subscribed = std::get_if<mesos::event::Subscribed>(&event);
  if (subscribed == nullptr) co_return "the Mesos master did not confirm the subscription";

  // No task may be launched under an id that a restart would forget.
  if (framework_.id.empty()) {
    framework_.id = subscribed->framework;
    const auto saved = co_await store_.save(framework_.id);
    if (!saved) co_return fail(saved.error());
  }
  subscription->session.framework = framework_.id;
  master_url_ = client_.url_of(subscription->session.master);
  warning_.clear();
  log::info("subscribed to the Mesos master at {} as framework {}", subscription->session.master,
            framework_.id);
  auto why = co_await serve(std::move(*subscription));
  co_return why;
}

Task<Result<std::string>> MesosLink::serve(mesos::Subscription subscription) {
  subscribed_ = true;
  executors_wanted_ = true;
  list_executors_at_ = {};
  ending_.reset();
  handlers_.event(mesos::event::Subscribed{framework_.id});
  const Job reader(loop_, read_events(subscription.events));
  const Job sender(loop_, send_calls(subscription.session));
  const Job poller(loop_, keep_polling());
  while (!ending_) co_await ended_.wait();
  subscribed_ = false;
  calls_.clear();
  handlers_.lost();
  co_return *ending_;
}

void MesosLink::end(Result<std::string> why) {
  if (!ending_ || !why) ending_ = std::move(why);
  ended_.notify();
}

Result<std::string> MesosLink::classify_error(const std::string& error, bool subscribed) const {
  if (error.find("has been removed") != std::string::npos) {
    return fail(
        "Mesos has removed the framework {}, and with it every task; to start as a new one, run "
        "`kubectl --namespace=kube-system delete configmap {}` and start the scheduler again",
        framework_.id, store_.name());
  }
  if (error.find("failed over") != std::string::npos) {
    return fail(Error{fmt::format("another scheduler has taken over the framework {}; run only one "
                                  "for each --scheduler-name, or give them all --ha",
                                  framework_.id),
                      code_of(Ending::kTakenOver)});
  }
  if (subscribed) return "the Mesos master ended the subscription: " + printable(error);
  return fail(
      "Mesos refuses the framework: {}; check --mesos-framework-roles, --mesos-user, "
      "--mesos-authentication-principal and --failover-timeout",
      printable(error));
}

Task<> MesosLink::read_events(mesos::EventStream& events) {
  for (;;) {
    const auto json = co_await events.next();
    if (!json) co_return end("lost the Mesos master: " + json.error().message);
    const mesos::SchedulerEvent event = mesos::decode_scheduler_event(*json);
    if (const auto* error = std::get_if<mesos::event::Error>(&event)) {
      co_return end(classify_error(error->message, true));
    }
    handlers_.event(event);
  }
}

Task<> MesosLink::send_calls(mesos::Session session) {
  for (;;) {
    while (calls_.empty()) co_await calls_wakeup_.wait();
    auto sending = client_.send(session, calls_.front());
    calls_.pop_front();
    const auto sent = co_await sending;
    if (sent) continue;
    // If another scheduler has taken over, the stream is about to say so. Subscribing again before
    // it does would take the framework back, and the two would go on like that.
    co_await sleep(loop_, 500ms);
    co_return end(sent.error().message);
  }
}

Task<Result<MasterState>> MesosLink::poll_master() {
  const TimePoint asked_at = Clock::now();
  auto agents = co_await client_.get_agents();
  if (!agents) co_return fail(agents.error());
  auto windows = co_await client_.get_maintenance_windows();
  if (!windows) co_return fail(windows.error());
  co_return MasterState{.asked_at = asked_at,
                        .agents = std::move(*agents),
                        .windows = std::move(*windows),
                        .wall_time = WallClock::now()};
}

// With static pods this answer can be far larger than the others. It has a pause of its own, so
// that it does not slow the other polls.
Task<Result<>> MesosLink::add_executors(MasterState& state) {
  const TimePoint begun = Clock::now();
  auto executors = co_await client_.get_executors(framework_.id);
  if (!executors) co_return fail(executors.error());
  list_executors_at_ = Clock::now() + pause_after(Clock::now() - begun, 2min);
  state.executors = std::move(*executors);
  co_return Result<>();
}

Task<> MesosLink::keep_polling() {
  for (;;) {
    const TimePoint begun = Clock::now();
    const bool with_executors =
        begun >= list_executors_at_ && std::exchange(executors_wanted_, false);
    auto result = co_await poll_master();
    const Duration pause = pause_after(Clock::now() - begun, 10s);
    if (result && with_executors) {
      const auto added = co_await add_executors(*result);
      if (!added) result = fail(added.error());
    }
    if (result) {
      poll_warning_.clear();
      handlers_.master_polled(*result);
    } else {
      executors_wanted_ = executors_wanted_ || with_executors;
      poll_warning_.report("cannot list the agents: " + with_remedy(result.error()));
    }
    co_await sleep(loop_, pause);
    for (;;) {
      TimePoint next = begun + kPollInterval;
      if (executors_wanted_ && result) next = std::min(next, list_executors_at_);
      const Duration wait = next - Clock::now();
      if (wait <= 0s) break;
      co_await poll_wakeup_.wait_at_most(loop_, wait);
    }
  }
}

}  // namespace minion::scheduler
