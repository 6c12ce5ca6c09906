#include "test/fakes/timeline.h"

namespace minion::fakes {
namespace {

class SimulatedAlarm final : public Loop::Alarm {
 public:
  explicit SimulatedAlarm(Timeline& timeline) : timeline_(timeline) {}

  void set(TimePoint deadline, Callback callback) override {
    cancel();
    event_ = timeline_.at(deadline, std::move(callback));
  }
  void cancel() override {
    if (const auto event = std::exchange(event_, std::nullopt)) timeline_.cancel(*event);
  }

 private:
  Timeline& timeline_;
  std::optional<Timeline::EventId> event_;
};

}  // namespace

WallTime Timeline::wall() const {
  return WallTime() + 24h * 20'000 + now_.time_since_epoch();
}

Timeline::EventId Timeline::at(TimePoint time, Callback event) {
  const EventId id{std::max(time, now_), ++added_};
  events_.emplace(id, std::move(event));
  return id;
}

void Timeline::step() {
  invariant(!events_.empty(), "something is left to happen");
  const auto event = events_.extract(events_.begin());
  now_ = event.key().first;
  event.mapped()();
}

void Timeline::run_for(Duration time) {
  const TimePoint end = now_ + time;
  while (!events_.empty() && events_.begin()->first.first <= end) step();
  now_ = end;
}

void SimulatedLoop::run() {
  for (stopped_ = false; !stopped_;) timeline_.step();
}

void SimulatedLoop::post(Callback callback) {
  timeline_.after(0s, [alive = std::weak_ptr(alive_), callback = std::move(callback)] {
    if (!alive.expired()) callback();
  });
}

std::unique_ptr<Loop::Alarm> SimulatedLoop::make_alarm() {
  return std::make_unique<SimulatedAlarm>(timeline_);
}

Task<Result<>> SimulatedLoop::run_on_thread(std::function<Result<>()> work) {
  co_await sleep(*this, 1ms);
  co_return work();
}

}  // namespace minion::fakes
