#include "executor/stats/slow_measurement.h"

#include "common/base/race.h"

namespace minion::executor::stats {

void SlowMeasurement::begin(Task<> measuring) {
  if (job_.running() || loop_.now() < rested_) return;
  began_ = loop_.now();
  job_ = Job(loop_, run(std::move(measuring)));
}

Task<> SlowMeasurement::wait() {
  const Duration left = began_ + kPatience - loop_.now();
  if (left <= 0s) co_return;
  auto waiting = race(loop_, until_ended(), sleep(loop_, left));
  co_await waiting;
}

Task<> SlowMeasurement::until_ended() {
  while (job_.running()) co_await ended_.wait();
}

Task<> SlowMeasurement::run(Task<> measuring) {
  co_await measuring;
  rested_ = began_ + (loop_.now() - began_) * 20;
  ended_.notify_all();
}

}  // namespace minion::executor::stats
