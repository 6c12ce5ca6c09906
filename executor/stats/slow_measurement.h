// Runs a measurement that may take long, on behalf of requests that must not.
#pragma once

#include "common/base/condition.h"

namespace minion::executor::stats {

class SlowMeasurement {
 public:
  // How long requests wait for it. Prometheus gives a scrape 10 s by default.
  static constexpr Duration kPatience = 2s;

  explicit SlowMeasurement(Loop& loop) : loop_(loop) {}

  // Drops the task if the last one still runs, or if measuring has lately taken more than a
  // twentieth of the time. The task goes on when the request has ended.
  void begin(Task<> measuring);
  // Ends with the task, or once that has run for kPatience.
  Task<> wait();

 private:
  Task<> run(Task<> measuring);
  Task<> until_ended();

  Loop& loop_;
  TimePoint began_;
  TimePoint rested_;
  Condition ended_;
  Job job_;
};

}  // namespace minion::executor::stats
