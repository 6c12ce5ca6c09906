// Simulated time, and an event loop that runs in it. Everything happens in one thread, and time
// passes only when there is nothing left to do at the present moment.
#pragma once

#include <map>
#include <memory>

#include "common/base/task.h"

namespace minion::fakes {

class Timeline {
 public:
  using EventId = std::pair<TimePoint, std::uint64_t>;

  TimePoint now() const { return now_; }
  WallTime wall() const;

  // Events of the same time run in the order in which they were added.
  EventId at(TimePoint time, Callback event);
  EventId after(Duration delay, Callback event) { return at(now_ + delay, std::move(event)); }
  void cancel(const EventId& event) { events_.erase(event); }

  // Runs the next event. There must be one.
  void step();
  void run_for(Duration time);

 private:
  TimePoint now_ = TimePoint() + 1h;
  std::uint64_t added_ = 0;
  std::map<EventId, Callback> events_;
};

// The loop of one process. What has been posted to it is dropped when it is destroyed.
class SimulatedLoop final : public Loop {
 public:
  SimulatedLoop(Timeline& timeline, std::uint64_t seed) : timeline_(timeline), random_(seed) {}

  void run() override;
  void stop() override { stopped_ = true; }
  void post(Callback callback) override;

  TimePoint now() const override { return timeline_.now(); }
  WallTime wall_time() const override { return timeline_.wall(); }
  Duration cpu_time() const override { return 0s; }
  Random make_random() override { return Random(random_.next()); }

  std::unique_ptr<Alarm> make_alarm() override;
  Task<Result<>> run_on_thread(std::function<Result<>()> work) override;

 private:
  Timeline& timeline_;
  Random random_;
  bool stopped_ = false;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace minion::fakes
