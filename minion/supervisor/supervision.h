// The supervisor's decisions: events and the time go in, actions come out.
//
// | A child that is | its deadline | heartbeat | exit                 | reload  | the minion ends |
// |-----------------|--------------|-----------|----------------------|---------|-----------------|
// | waiting         | starting     |           |                      | start   | stopped         |
// | starting        | killed       | running   | waiting; 78: failed  | SIGHUP  | stopping        |
// | running         | killed       | running   | waiting; 78: failed  | SIGHUP  | stopping        |
// | stopping        | killed       |           | stopped              |         |                 |
// | killed          | (if ending)  |           | waiting, or stopped  |         |                 |
// | failed          |              |           |                      | start   | stopped         |
//
// The executor's exit with 0 or 78 ends the minion with the same code. Under Mesos that ends the
// pods, so once an executor has run, a 78 from one that is only starting is a mere failure. While
// an ending minion has pods to stop, its proxy goes on serving them, and an executor that dies is
// still replaced.
//
// Its exit with 76 suspends the supervision for an upgrade. The proxy is killed, and no child
// starts until resume(), even if the minion is told to end meanwhile.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/backoff.h"
#include "minion/supervisor/role.h"

namespace minion::supervisor {

struct Timeouts {
  Duration heartbeat_timeout = 20s;
  Duration longest_executor_delay = 5s;  // Before a restart.
  Duration longest_proxy_delay = 5s;
  // Both count from the start of a shutdown. Without Mesos the pods are left running.
  Duration pods_stop_within = 0s;
  Duration kill_after = 10s;

  // If so, a shutdown without the executor's clean exit is a failure.
  bool stopping_ends_pods() const { return pods_stop_within > 0s; }

  // The limits that fit Mesos's shutdown grace period and its window for resubscribing.
  Timeouts under_mesos(Duration grace_period) const;
};

struct Exit {
  int code = 0;    // As a shell gives it: 128 plus the signal, if there was one.
  int signal = 0;  // The one that ended the process.
  bool hung = false;

  std::string str() const;  // "exited with code 1", "was killed by SIGSEGV"
};

enum class State { kWaiting, kStarting, kRunning, kStopping, kKilled, kFailed, kStopped };
std::string_view to_string(State state);

struct Child {
  Role role;
  Backoff backoff;
  State state = State::kWaiting;
  TimePoint deadline = TimePoint::min();  // The state's deadline, as in the table above.
  TimePoint started_at;
  TimePoint heard_at;  // Its last heartbeat, else its start.
  bool overdue = false;
  bool hung = false;
  int starts = 0;
  int failures = 0;  // Since its last healthy run.
  std::optional<Exit> last_exit;

  bool alive() const;
  int restarts() const { return starts > 0 ? starts - 1 : 0; }
};

struct Action {
  enum class Kind { kStart, kReload, kTerminate, kKill };
  Kind kind;
  Role role;

  bool operator==(const Action&) const = default;
};
using Actions = std::vector<Action>;

// Once a child has sent heartbeats for this long, its count of failures and its backoff are reset.
constexpr Duration kHealthyRun = 10s;
// An executor that fails this often, and never once starts properly, ends the minion.
constexpr int kMostFailuresAtStart = 5;

class Supervision {
 public:
  Supervision(const Timeouts& timeouts, bool with_proxy, Random& random);

  // Does what is due. The first call starts the children.
  Actions advance(TimePoint now);
  Actions heartbeat(Role role, TimePoint now);
  Actions exited(Role role, Exit exit, TimePoint now);
  Actions reload(TimePoint now);
  Actions stop(TimePoint now);
  Actions resume(TimePoint now);
  // For a supervisor that replaces another. Pods run already, so it must never give up.
  void note_that_executor_has_run() { executor_has_run_ = true; }

  // When advance() next has something to do. TimePoint::max() stands for never.
  TimePoint deadline() const;

  const std::vector<Child>& children() const { return children_; }
  const Child& child(Role role) const { return children_.at(index_of(role)); }
  bool executor_has_run() const { return executor_has_run_; }  // It has sent a heartbeat.
  bool suspended() const { return suspended_; }
  bool ending() const { return ending_since_.has_value(); }

  // The minion's own, once every child is gone.
  std::optional<int> exit_code() const;

 private:
  Actions suspend(TimePoint now);
  void advance_child(Child& child, TimePoint now, Actions& actions);
  void wind_down(Child& child, TimePoint now, Actions& actions);
  TimePoint pods_deadline() const { return *ending_since_ + timeouts_.pods_stop_within; }
  bool pods_may_be_stopping(TimePoint now) const;
  void start(Child& child, TimePoint now, Actions& actions) const;
  void kill(Child& child, TimePoint now, Actions& actions) const;
  void schedule_restart(Child& child, TimePoint now);
  void end(int exit_code, TimePoint now);
  int exit_code_on_stop(const Exit& exit) const;

  Timeouts timeouts_;
  Random& random_;
  std::vector<Child> children_;
  bool executor_has_run_ = false;
  bool suspended_ = false;
  std::optional<TimePoint> ending_since_;
  int exit_code_ = 0;
};

}  // namespace minion::supervisor
