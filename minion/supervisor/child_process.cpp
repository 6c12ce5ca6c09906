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
    info_.exit_message = spawned.error().message;
    info_.exited_at = WallClock::now();
    return false;
  }
  info_.pid = spawned->pid;
  receiver_.emplace(loop_, std::move(spawned->report_channel), [this](EncodedReport report) {
    report_ = std::move(report);
    info_.reported_at = Clock::now();
    on_heartbeat_();
  });
  return true;
}

void ChildProcess::signal(int number) const {
  if (info_.pid > 0) kill(info_.pid, number);
}

void ChildProcess::signal_group(int number) const {
  if (info_.pid > 0) kill(-info_.pid, number);
}

void ChildProcess::clean_up(const Exit& exit) {
  signal_group(SIGKILL);
  info_.pid = 0;
  info_.exited_at = WallClock::now();
  receiver_.reset();
  recorder_.drain();
  const std::string output = recorder_.take_recent();
  info_.exit_message =
      exit.code == 0 ? "" : supervisor::exit_message(output, exit.code == kExitMisconfigured);
}

ChildInfo ChildProcess::info() const {
  ChildInfo info = info_;
  if (info.reported_at) info.report = report_.decode();
  info.log_path = recorder_.writer().path();
  info.log_problem = recorder_.problem();
  info.log_dropped = recorder_.writer().dropped();
  return info;
}

}  // namespace minion::supervisor
