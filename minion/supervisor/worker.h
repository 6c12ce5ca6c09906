// One child's place in the supervisor: its process, its log and its last report.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "logrotate/recorder.h"
#include "minion/supervisor/link.h"
#include "minion/supervisor/processes.h"

namespace minion::supervisor {

// What is known of a child besides its state.
struct Observed {
  pid_t pid = 0;
  std::string log_path;
  std::string log_problem;
  Bytes log_dropped;

  // It outlives the process that sent it, so that `minion status` can still list the pods.
  std::string report;
  TimePoint reported_at;

  std::string last_words;
  WallTime exited_at;
};

class Worker {
 public:
  // All of a child's runs write to one pipe, which stays open. So their output stays in order, and
  // nothing ever waits for whoever else may have inherited it.
  Worker(Loop& loop, Command command, Pipe output, logrotate::Writer log, Callback on_heartbeat);
  ~Worker() { recorder_.finish(); }

  // On a failure the child counts as having ended, with the error as its last words.
  bool start();
  void signal(int number) const;
  void signal_group(int number) const;

  // For when the process has ended and is not yet reaped.
  void clean_up(const Exit& exit);

  pid_t pid() const { return observed_.pid; }
  const std::string& last_words() const { return observed_.last_words; }
  Observed observed() const;

 private:
  Loop& loop_;
  Command command_;
  Pipe output_;
  Callback on_heartbeat_;
  logrotate::Recorder recorder_;
  std::optional<ReportReceiver> receiver_;
  Observed observed_;
};

}  // namespace minion::supervisor
