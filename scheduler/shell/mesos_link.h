// Stays subscribed to the leading master, sends calls in order, and polls its operator API.
//
// A call that fails ends the subscription. The next subscription starts clean: it holds no offers,
// offers are suppressed, unacknowledged updates come again, and the core reconciles.
#pragma once

#include <deque>

#include "scheduler/core/core.h"
#include "scheduler/shell/framework_store.h"
#include "scheduler/shell/masters.h"

namespace minion::scheduler {

class MesosLink {
 public:
  // The code of run()'s error when another scheduler has subscribed under the same id.
  enum class Ending { kTakenOver };

  struct Handlers {
    std::function<void(const mesos::SchedulerEvent&)> event;
    std::function<void(const MasterState&)> master_polled;
    Callback lost;
  };

  MesosLink(Loop& loop, const Masters& masters, mesos::FrameworkInfo framework,
            FrameworkStore& store, Handlers handlers);

  // Returns only when subscribing again cannot help, with the reason. An empty id registers a new
  // framework.
  Task<Error> run(mesos::FrameworkId id);

  // Both do nothing between subscriptions.
  void send(mesos::SchedulerCall call);
  void list_executors();

  const mesos::FrameworkId& framework() const { return framework_.id; }
  const std::string& master_url() const { return master_url_; }  // Of the latest subscription.

  // Empty while it is subscribed and all is well.
  std::string problem() const;

 private:
  // Each of these three fails on a fatal error, and otherwise returns why the subscription ended.
  Task<Result<std::string>> subscribe_once();
  Task<Result<std::string>> serve(mesos::Subscription subscription);
  Result<std::string> classify_error(const std::string& error, bool subscribed) const;

  Task<> read_events(mesos::EventStream& events);
  Task<> send_calls(mesos::Session session);
  Task<> keep_polling();
  Task<Result<MasterState>> poll_master();
  Task<Result<>> add_executors(MasterState& state);
  void end(Result<std::string> why);

  Loop& loop_;
  mesos::MasterClient client_;
  mesos::FrameworkInfo framework_;
  FrameworkStore& store_;
  Handlers handlers_;
  log::ThrottledWarning warning_{"the subscription to Mesos"};
  log::ThrottledWarning poll_warning_{"listing the agents"};

  std::string master_url_;
  bool subscribed_ = false;
  std::optional<Result<std::string>> ending_;
  std::deque<mesos::SchedulerCall> calls_;
  bool executors_wanted_ = false;
  TimePoint list_executors_at_;  // The earliest time for the next list.
  Wakeup ended_;
  Wakeup calls_wakeup_;
  Wakeup poll_wakeup_;
};

}  // namespace minion::scheduler
