#include "scheduler/shell/check_minion_flags.h"

#include <unistd.h>

#include <array>

#include "common/base/process.h"
#include "common/base/program.h"

namespace minion::scheduler {

Result<> check_minion_flags(int program, std::vector<std::string> arguments) {
  // A script is not tried, since what it would run is on the agents.
  std::array<char, 2> start{};
  if (pread(program, start.data(), start.size(), 0) != 2 || start == std::array{'#', '!'})
    return {};

  arguments.front() = fmt::format("/proc/self/fd/{}", program);
  // A --config among the arguments names a file on the agents, so it is overridden here.
  arguments.insert(arguments.end(), {"--config=", "--dry-run"});
  Invocation dry_run{
      .command = std::move(arguments), .inherits_environment = false, .timeout = 30s};
  Loop loop;
  const auto exit = run_until_done(loop, run_to_exit(loop, std::move(dry_run)));
  if (!exit || exit->code != kExitUsage) return {};
  return fail("the agents would refuse their flags: {}", exit->first_line);
}

}  // namespace minion::scheduler
