// Simulated time, chance and faults. Everything happens in one thread, in an order that the seed
// decides.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>

#include "test/fakes/timeline.h"

namespace minion::simulation {

enum class Fault {
  // These strike a message.
  kLateMessage,
  kLostCall,
  kLostMessage,
  kLostExit,
  kDelayedLaunch,
  kDoubledUpdate,
  kLostRequest,
  kLostAnswer,
  kFailedFetch,
  kDamagedCheckpoint,
  kRefusedEviction,
  kBadDownload,
  kFaultyRelease,
  kAbandonedRoll,
  // These come at a time of their own.
  kExpiredWatch,
  kRescindedOffer,
  kLostSubscription,
  kSchedulerCrash,
  kMasterRestart,
  kApiServerRestart,
  kAgentRestart,
  kExecutorCrash,
  kMinionCrash,
  kEngineHang,
  kEngineRestart,
  kContainerCrash,
  kPartition,
  kPartitionFromMaster,
  kHostCrash,
  kUpgrade,
  kKamikaze,
};

inline constexpr std::array kFaultNames = {"late message",
                                           "lost call to Mesos",
                                           "lost message of an executor's",
                                           "lost exit of an executor",
                                           "launches delayed by a partition",
                                           "doubled update",
                                           "lost request",
                                           "lost answer",
                                           "failed fetch",
                                           "damaged checkpoint",
                                           "refused eviction",
                                           "bad download",
                                           "faulty release",
                                           "abandoned roll",
                                           "expired watch",
                                           "rescinded offer",
                                           "lost subscription",
                                           "scheduler crash",
                                           "master restart",
                                           "API server restart",
                                           "agent restart",
                                           "executor crash",
                                           "minion crash",
                                           "container engine hang",
                                           "container engine restart",
                                           "container crash",
                                           "partition",
                                           "partition from the master",
                                           "host crash",
                                           "upgrade",
                                           "kamikaze"};

// Each pod's UID begins with this, and a trace leaves it out.
inline constexpr std::string_view kUidPrefix = "00000000-0000-0000-0000-00000000";

// How often each fault struck, and each rare thing happened.
using Counts = std::map<std::string_view, std::int64_t>;

class World : public fakes::Timeline {
 public:
  // Each fault is possible in about half of all runs, so that runs differ in kind.
  World(std::uint64_t seed, Counts& counts, std::string* trace);

  Random& random() { return random_; }
  bool one_in(std::uint64_t count) { return random_.below(count) == 0; }
  Duration between(Duration least, Duration most);
  Duration latency();
  template <class Range>
  auto& pick(Range& range) {
    return *std::next(range.begin(), static_cast<std::ptrdiff_t>(random_.below(range.size())));
  }

  bool allows(Fault fault) const { return (faults_ >> static_cast<int>(fault) & 1U) != 0; }
  bool strikes(Fault fault, std::uint64_t rarity);
  void end_faults() { faults_ = 0; }
  void count(std::string_view what) { ++counts_[what]; }

  template <class... Args>
  void note(fmt::format_string<Args...> format, Args&&... args) {
    if (trace_ != nullptr) write(fmt::vformat(format, fmt::make_format_args(args...)));
  }
  template <class... Args>
  void expect(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) {
    if (holds || violation_) return;
    violation_ = fmt::vformat(otherwise, fmt::make_format_args(args...));
    note("BROKEN: {}", *violation_);
  }
  const std::optional<std::string>& violation() const { return violation_; }

 private:
  void write(std::string line);

  Random random_;
  Counts& counts_;
  std::string* trace_;
  std::uint64_t faults_;
  std::optional<std::string> violation_;
};

// The lifetime of a process or a connection. When it ends, its pending events are dropped.
class Lifetime {
 public:
  explicit Lifetime(World& world) : world_(world) {}
  Lifetime(const Lifetime&) = delete;

  Callback guard(Callback event) const;
  void after(Duration delay, Callback event) { world_.after(delay, guard(std::move(event))); }
  // After a network's delay, and after all that was sent before.
  void send(Callback delivery);
  void renew();

 private:
  World& world_;
  std::shared_ptr<bool> token_ = std::make_shared<bool>();
  TimePoint last_delivery_;
};

// If it is set twice, it rings at the earlier time.
class Alarm {
 public:
  Alarm(World& world, Callback ring) : world_(world), lifetime_(world), ring_(std::move(ring)) {}

  void at(TimePoint time);
  void after(Duration delay) { at(world_.now() + delay); }

 private:
  World& world_;
  Lifetime lifetime_;
  Callback ring_;
  TimePoint due_ = TimePoint::max();
};

}  // namespace minion::simulation
