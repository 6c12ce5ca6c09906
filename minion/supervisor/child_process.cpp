#include "minion/supervisor/child_process.h"

#include <csignal>

#include "common/base/process.h"
#include "minion/supervisor/exit_message.h"

namespace minion::supervisor {

ChildProcess::ChildProcess(Loop& loop, Command command, Pipe output, logrotate::Writer log,
                           Callback on_heartbeat)
    : loop_(loop),
      command_(std::move(command)),
      output_(std::move(output)),
      on_heartbeat_(std::move(on_heartbeat)),
      recorder_(loop, output_.reader.get(), std::move(log)) {}

bool ChildProcess::start() {
  auto spawned = spawn(command_, output_.writer.get());
  if (!spawned) {
    observed_.exit_message = spawned.error().message;
    observed_.exited_at = WallClock::now();
    return false;
  }
  observed_.pid = spawned->pid;
  receiver_.emplace(loop_, std::move(spawned->link), [this](EncodedReport report) {
    report_ = std::move(report);
    observed_.reported_at = Clock::now();
    on_heartbeat_();
  });
  return true;
}

void ChildProcess::signal(int number) const {
  if (observed_.pid > 0) kill(observed_.pid, number);
}

void ChildProcess::signal_group(int number) const {
  if (observed_.pid > 0) kill(-observed_.pid, number);
}

void ChildProcess::clean_up(const Exit& exit) {
  signal_group(SIGKILL);
  observed_.pid = 0;
  observed_.exited_at = WallClock::now();
  receiver_.reset();
  recorder_.drain();
  const std::string output = recorder_.take_recent();
  observed_.exit_message =
      exit.code == 0 ? "" : supervisor::exit_message(output, exit.code == kExitMisconfigured);
}

Observed ChildProcess::observed() const {
  Observed observed = observed_;
  if (observed.reported_at) observed.report = report_.decode();
  observed.log_path = recorder_.writer().path();
  observed.log_problem = recorder_.problem();
  observed.log_dropped = recorder_.writer().dropped();
  return observed;
}

}  // namespace minion::supervisor
