// One child of the supervisor, over all its restarts: its process, its log and its last report.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "logrotate/recorder.h"
#include "minion/supervisor/processes.h"
#include "minion/supervisor/report_channel.h"

namespace minion::supervisor {

// What is known of a child besides its state.
struct ChildInfo {
  pid_t pid = 0;
  std::string log_path;
  std::string log_problem;
  Bytes log_dropped;

  // The report outlives the process that sent it, so that `minion status` can still list the pods.
  Result<contract::DaemonReport> report = fail("it has not reported yet");
  std::optional<TimePoint> reported_at;

  std::string exit_message;
  WallTime exited_at;
};

class ChildProcess {
 public:
  // All of a child's runs write to one pipe, which stays open. So their output stays in order, and
  // nothing ever waits for whoever else may have inherited it.
  ChildProcess(Loop& loop, Command command, Pipe output, logrotate::Writer log,
               Callback on_heartbeat);
  ~ChildProcess() { recorder_.finish(); }

  // On a failure the child counts as having ended, with the error as its exit message.
  bool start();
  void signal(int number) const;
  void signal_group(int number) const;

  // For when the process has ended and is not yet reaped.
  void clean_up(const Exit& exit);

  pid_t pid() const { return info_.pid; }
  const std::string& exit_message() const { return info_.exit_message; }
  const EncodedReport& last_report() const { return report_; }
  ChildInfo info() const;

 private:
  Loop& loop_;
  Command command_;
  Pipe output_;
  Callback on_heartbeat_;
  logrotate::Recorder recorder_;
  std::optional<ReportReceiver> receiver_;
  EncodedReport report_;
  ChildInfo info_;  // Without what info() reads from the other members.
};

}  // namespace minion::supervisor
