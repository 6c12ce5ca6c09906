// The host that `init` and `renew` change. Every change goes through here, which says what it does,
// and in a dry run does nothing more. Every call blocks.
#pragma once

#include <functional>

#include "common/base/files.h"
#include "common/base/flags.h"
#include "common/base/loop.h"

namespace minion::scheduler::init {

class Host {
 public:
  // `patience` is how long each wait may take.
  Host(bool dry_run, Duration patience) : dry_run_(dry_run), patience_(patience) {}

  // Fails unless this is root and no other such command runs. A dry run needs only the first.
  Result<> lock();

  Loop& loop() { return loop_; }
  bool is_dry_run() const { return dry_run_; }

  // Runs a program that changes nothing, and gives its output. If its exit code is not 0, the error
  // has the end of what it said.
  Result<std::string> ask(Arguments command, std::string input = "");

  // `what` begins with a verb: "make the keys".
  Result<> change(const std::string& what, const std::function<Result<>()>& make_change);
  Result<> run(Arguments command, std::string input = "");
  // Does nothing if the file has that text. A `group` may read it, beside root.
  Result<> write(const std::string& path, const std::string& text, const std::string& group = "");
  // Waits until what has been written to the file system of that directory is on its disk.
  void flush(const std::string& directory) const;

  // Calls `probe` until it succeeds, and shows its error now and then. An error with the code
  // std::errc::state_not_recoverable ends the wait at once. A dry run waits for nothing.
  Result<> wait_for(const std::string& what, const std::function<Result<>()>& probe);

 private:
  Result<std::string> execute(Arguments command, std::string input, Duration timeout);

  bool dry_run_;
  Duration patience_;
  Loop loop_;
  Fd lock_;
};

// The end of what a program has printed, as one line.
std::string last_lines(std::string_view messages);

// For Host::wait_for().
Failure hopeless(std::string message);

}  // namespace minion::scheduler::init
