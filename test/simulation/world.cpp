#include "world.h"

namespace minion::simulation {

static_assert(kFaultNames.size() == static_cast<std::size_t>(Fault::kKamikaze) + 1);

World::World(std::uint64_t seed, Counts& counts, std::string* trace)
    : random_(seed), counts_(counts), trace_(trace), faults_(random_.next()) {}

Duration World::between(Duration least, Duration most) {
  return least + Duration(random_.below(static_cast<std::uint64_t>((most - least).count()) + 1));
}

Duration World::latency() {
  return strikes(Fault::kLateMessage, 20) ? between(100ms, 3s) : between(1ms, 20ms);
}

bool World::strikes(Fault fault, std::uint64_t rarity) {
  if (!allows(fault) || !one_in(rarity)) return false;
  const char* name = kFaultNames.at(static_cast<std::size_t>(fault));
  count(name);
  if (fault != Fault::kLateMessage) note("FAULT: {}", name);
  return true;
}

void World::write(std::string line) {
  for (std::size_t at = 0; (at = line.find(kUidPrefix, at)) != std::string::npos;) {
    line.erase(at, kUidPrefix.size());
  }
  const std::chrono::duration<double> time = now().time_since_epoch() - 1h;
  *trace_ += fmt::format("{:9.3f} {}\n", time.count(), line);
}

Callback Lifetime::guard(Callback event) const {
  return [alive = std::weak_ptr(token_), event = std::move(event)] {
    if (!alive.expired()) event();
  };
}

void Lifetime::send(Callback delivery) {
  last_delivery_ = std::max(last_delivery_, world_.now() + world_.latency());
  world_.at(last_delivery_, guard(std::move(delivery)));
}

void Lifetime::renew() {
  token_ = std::make_shared<bool>();
  last_delivery_ = {};
}

void Alarm::at(TimePoint time) {
  time = std::max(time, world_.now());
  if (time >= due_) return;
  due_ = time;
  world_.at(time, lifetime_.guard([this, time] {
    if (due_ != time) return;
    due_ = TimePoint::max();
    ring_();
  }));
}

}  // namespace minion::simulation
