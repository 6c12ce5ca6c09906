#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "common/base/process.h"
#include "common/base/strings.h"
#include "logrotate/reader.h"
#include "minion/commands.h"
#include "minion/run_options.h"
#include "minion/status/instance.h"
#include "minion/status/socket.h"
#include "minion/supervisor/supervisor.h"

namespace minion {
namespace {

// The root directory of the only running minion, or the default if none runs.
Result<std::string> find_root_directory(const NodeOptions& node) {
  const auto instances = status::ask_instances(node.runtime_dir);
  if (!instances) return fail(instances.error());
  std::vector<std::string> choices;
  for (const Json& answer : *instances) {
    const status::Instance instance = status::decode_instance(answer);
    if (instance.state == status::InstanceState::kUnreachable) {
      return fail("{}; or give its --root-dir", join(instance.problems, "; "));
    }
    choices.push_back(instance.root_dir);
  }
  if (choices.size() <= 1) return choices.empty() ? node.root_dir : choices.front();
  return fail("{} minions are running; choose one with --root-dir={}", choices.size(),
              join(choices, " or --root-dir="));
}

// Gives false if whoever reads the output has gone, as `grep -m1` does.
bool wait_for_more() {
  constexpr int kMilliseconds = 100;
  pollfd output{.fd = STDOUT_FILENO};
  return poll(&output, 1, kMilliseconds) <= 0;
}

void complain_about_logs(const Error& error) {
  fmt::print(stderr, "minion logs: {}\n", error.message);
}

int print_log(logrotate::Reader& reader, bool follow) {
  std::array<char, 64 << 10> buffer;
  std::optional<Error> last_error;
  for (;;) {
    const auto count = reader.read(buffer);
    if (!count) {
      // A damaged backup is skipped. The same error twice in a row is taken as permanent.
      if (last_error == count.error()) break;
      last_error = count.error();
      complain_about_logs(count.error());
    } else if (*count == 0) {
      if (!follow || !wait_for_more()) break;
    } else if (const auto written = write_all(STDOUT_FILENO, {buffer.data(), *count}); !written) {
      if (written.error().is_errno(EPIPE)) break;
      complain_about_logs(written.error());
      return kExitFailure;
    }
  }
  return last_error ? kExitFailure : 0;
}

}  // namespace

int logs_command(const Arguments& arguments) {
  NodeOptions node;
  std::string root_dir;
  bool follow = false;
  FlagSet flags("minion logs", "executor|proxy",
                "Prints a child's log, from its oldest rotated file to its newest line.");
  flags.add("follow", follow, "Keeps printing what is added, across rotations and restarts.");
  flags.add_short_form('f');
  flags.add("root-dir", root_dir, "Chooses a minion, if several run or the one wanted has ended.");
  flags.add("runtime-dir", node.runtime_dir, "Where to look for the running minion.");
  tolerate_run_flags(flags);
  const auto parsed = flags.parse_or_exit_code(arguments);
  if (!parsed) return parsed.error();
  const std::string name = parsed->operands.size() == 1 ? parsed->operands.front() : "";
  if (name != "executor" && name != "proxy") {
    complain_about_logs({"name one log, executor or proxy; see 'minion logs --help'"});
    return kExitUsage;
  }

  const auto found = root_dir.empty() ? find_root_directory(node) : root_dir;
  if (!found) {
    complain_about_logs(found.error());
    return kExitFailure;
  }
  const std::string path = supervisor::log_path(*found, name);
  logrotate::Reader reader(path);
  if (!reader.found()) {
    complain_about_logs({fmt::format(
        "there is no {}; if a minion ran its {} elsewhere, give its --root-dir", path, name)});
    return kExitFailure;
  }
  return print_log(reader, follow);
}

}  // namespace minion
