// What every part of the core uses: the settings, the time, the random numbers, and the list of
// actions that the next decision hands to the shell.
#pragma once

#include "common/base/random.h"
#include "scheduler/core/actions.h"
#include "scheduler/model/find_in.h"

namespace minion::scheduler {

class Context {
 public:
  Context(Settings settings, Random& random) : settings_(std::move(settings)), random_(random) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Settings& settings() const { return settings_; }
  Random& random() { return random_; }

  // The time of the event or the decision that the core is handling.
  TimePoint now() const { return now_; }
  void set_time(TimePoint now) { now_ = now; }

  void act(Action action) { actions_.push_back(std::move(action)); }
  void call(mesos::SchedulerCall mesos_call) { actions_.emplace_back(std::move(mesos_call)); }
  void warn(const Pod& pod, std::string reason, std::string message) {
    act(action::RecordEvent{"Pod", pod.meta, true, std::move(reason), std::move(message)});
  }

  std::vector<Action> take_actions() { return std::exchange(actions_, {}); }
  void drop_mesos_calls() {
    std::erase_if(actions_, [](const Action& action) {
      return std::holds_alternative<mesos::SchedulerCall>(action);
    });
  }

 private:
  const Settings settings_;
  Random& random_;
  TimePoint now_;
  std::vector<Action> actions_;
};

}  // namespace minion::scheduler
