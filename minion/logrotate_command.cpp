#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "common/base/process.h"
#include "logrotate/recorder.h"
#include "minion/commands.h"
#include "minion/run_options.h"

namespace minion {
namespace {

int record_standard_input(logrotate::Writer writer) {
  Loop loop;
  int exit_code = 0;
  logrotate::Recorder recorder(loop, STDIN_FILENO, std::move(writer), [&](const Result<>& outcome) {
    if (!outcome) log::error("{}", outcome.error().message);
    exit_code = outcome ? 0 : kExitFailure;
    loop.stop();
  });
  // Other rotators send SIGHUP or SIGUSR1 to have the file reopened. They are ignored, since the
  // writer notices a moved file by itself.
  const SignalWatch signals(loop, {SIGTERM, SIGINT, SIGHUP, SIGUSR1}, [&](int signal, pid_t) {
    if (signal == SIGHUP || signal == SIGUSR1) return;
    exit_code = 128 + signal;
    loop.stop();
  });
  loop.run();

  const int code_at_end = exit_code;
  recorder.finish();
  if (code_at_end == 0) recorder.tidy_completely();
  const Bytes dropped = recorder.writer().dropped();
  if (dropped.count == 0) return code_at_end;
  log::error("{} bytes could not be written to {}", dropped.count, recorder.writer().path());
  return kExitFailure;
}

}  // namespace

int logrotate_command(const Arguments& arguments) {
  logrotate::Policy policy;
  FlagSet flags("minion logrotate", "FILE",
                "Appends standard input to FILE, rotating it. Exits with 1 if any was dropped.");
  add_flags(flags, policy);
  tolerate_run_flags(flags);
  const auto parsed = flags.parse_or_exit_code(arguments);
  if (!parsed) return parsed.error();
  if (parsed->operands.size() != 1 || base_name(parsed->operands.front()).empty()) {
    fmt::print(stderr, "minion logrotate: name one FILE; see 'minion logrotate --help'\n");
    return kExitUsage;
  }
  auto writer = logrotate::Writer::open(parsed->operands.front(), policy);
  if (!writer) {
    fmt::print(stderr, "minion logrotate: {}\n", writer.error().message);
    return kExitFailure;
  }
  // The input may be shared, as a terminal is, with programs that expect it to block.
  const int input_flags = fcntl(STDIN_FILENO, F_GETFL);
  const int exit_code = record_standard_input(std::move(*writer));
  fcntl(STDIN_FILENO, F_SETFL, input_flags);
  return exit_code;
}

}  // namespace minion
