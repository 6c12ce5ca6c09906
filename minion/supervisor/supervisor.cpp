#include "minion/supervisor/supervisor.h"

#include <sys/prctl.h>

#include <bit>
#include <csignal>
#include <cstring>
#include <utility>

#include "common/base/log.h"
#include "common/base/process.h"

namespace minion::supervisor {

std::string log_path(const std::string& root_dir, std::string_view name) {
  return fmt::format("{}/{}.log", root_dir, name);
}

Result<std::unique_ptr<Supervisor>> Supervisor::open(Loop& loop, const Settings& settings,
                                                     OnMilestone on_milestone) {
  auto supervisor = std::make_unique<Supervisor>(loop, settings, std::move(on_milestone));
  auto added = supervisor->add_process(Role::kExecutor, settings.executor, settings);
  if (added && settings.proxy) {
    added = supervisor->add_process(Role::kProxy, *settings.proxy, settings);
  }
  if (!added) return fail(added.error());
  return supervisor;
}

Supervisor::Supervisor(Loop& loop, const Settings& settings, OnMilestone on_milestone)
    : loop_(loop),
      on_milestone_(std::move(on_milestone)),
      on_trial_(settings.on_trial),
      supervision_(settings.timeouts, settings.proxy.has_value(), random_),
      timer_(loop),
      signals_(loop, {SIGCHLD, SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2},
               [this](int signal, pid_t sender) { on_signal(signal, sender); }) {
  // If our parent left SIGCHLD ignored, the kernel would discard the children's exit codes.
  std::signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (settings.executor_has_run) supervision_.note_that_executor_has_run();
}

Result<> Supervisor::add_process(Role role, const Command& command, const Settings& settings) {
  auto writer =
      logrotate::Writer::open(log_path(settings.root_dir, to_string(role)), settings.logs);
  if (!writer) return fail(writer.error());
  auto output = open_pipe();
  if (!output) return fail(output.error());
  const auto on_heartbeat = [this, role] { carry_out(supervision_.heartbeat(role, Clock::now())); };
  processes_.push_back(std::make_unique<ChildProcess>(loop_, command, std::move(*output),
                                                      std::move(*writer), on_heartbeat));
  return {};
}

int Supervisor::run() {
  carry_out(supervision_.advance(Clock::now()));
  while (!supervision_.exit_code() && !trial_is_over_) loop_.run();
  return supervision_.exit_code().value_or(0);
}

void Supervisor::on_signal(int signal, pid_t sender) {
  if (trial_is_over_) return;
  if (signal == SIGCHLD) {
    reap([this](pid_t pid, Exit exit) { on_exit(pid, exit); });
  } else if (signal == SIGUSR1 || signal == SIGUSR2) {
    for (const auto& each : processes_) each->signal(signal);
  } else if (on_trial_ && signal != SIGHUP) {
    trial_is_over_ = true;
    for (const auto& each : processes_) each->signal_group(SIGKILL);
    loop_.stop();
  } else if (supervision_.ending()) {
    return;
  } else if (signal == SIGHUP) {
    log::info("reloading on SIGHUP");
    if (announced_ready_) on_milestone_(Milestone::kReloading);
    carry_out(supervision_.reload(Clock::now()));
    if (announced_ready_) on_milestone_(Milestone::kReloaded);
  } else {
    log::info("stopping on SIG{}{}", sigabbrev_np(signal),
              sender > 0 ? fmt::format(" from process {}", sender) : "");
    carry_out(supervision_.stop(Clock::now()));
  }
}

void Supervisor::on_exit(pid_t pid, const Exit& exit) {
  for (const Child& child : supervision_.children()) {
    if (process(child.role).pid() != pid) continue;
    process(child.role).clean_up(exit);
    return child_ended(child.role, exit);
  }
  if (on_other_exit) on_other_exit(pid, exit);
}

void Supervisor::child_ended(Role role, const Exit& exit) {
  const Child before = supervision_.child(role);
  const bool was_suspended = supervision_.suspended();
  const Actions actions = supervision_.exited(role, exit, Clock::now());
  if (!supervision_.suspended()) log_exit(before, supervision_.child(role));
  carry_out(actions);
  if (supervision_.suspended() && !was_suspended) on_milestone_(Milestone::kSuspended);
}

void Supervisor::log_exit(const Child& before, const Child& after) const {
  const std::string_view name = to_string(after.role);
  const Exit& exit = *after.last_exit;
  const std::string& message = process(after.role).exit_message();
  const std::string what =
      fmt::format("the {} {}{}{}", name, exit.str(), message.empty() ? "" : ": ", message);
  if (exit.code == kExitMisconfigured &&
      (after.state == State::kStopped || after.state == State::kFailed)) {
    log::error("the {} cannot run: {}", name, message.empty() ? "see its log" : message);
  } else if (after.state != State::kStopped) {
    // After 8 failures in a row, only those whose number is a power of two are logged, so that a
    // crash loop cannot fill the disk.
    constexpr int kAlwaysLogged = 8;
    const auto count = static_cast<unsigned>(after.failures);
    if (count > kAlwaysLogged && !std::has_single_bit(count)) return;
    log::warning("{}; restarting it{}", what,
                 count > 1 ? fmt::format(" after {} failures in a row", count) : "");
  } else if (after.failures > before.failures) {
    log::error("{}; giving up, since it has failed to start {} times", what, after.failures);
  } else if (exit.code == 0) {
    log::info("the {} has stopped", name);
  } else {
    log::warning("{}", what);
  }
}

void Supervisor::carry_out(const Actions& actions) {
  for (const Action& action : actions) carry_out(action);
  announce();
  if (supervision_.exit_code()) return loop_.stop();
  timer_.at(std::min(supervision_.deadline(), Clock::now() + 1h),
            [this] { carry_out(supervision_.advance(Clock::now())); });
}

void Supervisor::carry_out(const Action& action) {
  ChildProcess& target = process(action.role);
  switch (action.kind) {
    case Action::Kind::kStart:
      if (!target.start()) child_ended(action.role, {.code = kExitFailure});
      return;
    case Action::Kind::kReload: return target.signal(SIGHUP);
    case Action::Kind::kTerminate:
      target.signal_group(SIGTERM);
      // A stopped process would never see the first signal.
      return target.signal_group(SIGCONT);
    case Action::Kind::kKill:
      if (supervision_.ending()) {
        log::warning("killing the {}, which has not stopped in time", to_string(action.role));
      }
      // The child itself may have left its group.
      target.signal(SIGKILL);
      return target.signal_group(SIGKILL);
  }
}

bool Supervisor::executor_is_ready() const {
  const auto report = info(Role::kExecutor).report;
  return report && report->ready;
}

void Supervisor::announce() {
  if (supervision_.ending()) {
    if (!std::exchange(announced_stopping_, true)) on_milestone_(Milestone::kStopping);
  } else if (!announced_ready_ && supervision_.executor_has_run() && executor_is_ready()) {
    announced_ready_ = true;
    on_milestone_(Milestone::kReady);
  }
}

}  // namespace minion::supervisor
