#include <unistd.h>

#include <algorithm>

#include "common/base/process.h"
#include "common/base/strings.h"
#include "minion/commands.h"
#include "minion/run_options.h"
#include "minion/status/screen.h"
#include "minion/status/socket.h"

namespace minion {

int status_command(const Arguments& arguments) {
  // As for systemctl status.
  constexpr int kExitNotRunning = 3;

  NodeOptions node;
  bool json = false;
  FlagSet flags("minion status", "",
                "Shows each minion on this host. Exits with 0 if all are healthy, 1 if any is not, "
                "and 3 if none is running.");
  flags.add("json", json, "Prints {\"instances\": [...]}.");
  flags.add("runtime-dir", node.runtime_dir, "The one that the minions were given.");
  tolerate_run_flags(flags);
  if (const auto parsed = flags.parse_or_exit_code(arguments); !parsed) return parsed.error();

  auto instances = status::ask_instances(node.runtime_dir);
  if (!instances) {
    fmt::print(stderr, "minion status: {}\n", instances.error().message);
    return kExitFailure;
  }
  std::sort(instances->begin(), instances->end(),
            [](const Json& a, const Json& b) { return a["rootDir"].text() < b["rootDir"].text(); });

  std::string text;
  if (json) {
    const Json all = Json::array_of(*instances, [](const Json& instance) { return instance; });
    text = std::string(trim(Json::object({{"instances", all}}).dump_indented())) + "\n";
  } else if (instances->empty()) {
    text = fmt::format("No minion is running with the runtime directory {}.\n", node.runtime_dir);
  } else {
    for (const Json& each : *instances) text += (text.empty() ? "" : "\n\n") + status::render(each);
  }
  if (!write_all(STDOUT_FILENO, text)) return kExitFailure;

  if (instances->empty()) return kExitNotRunning;
  const auto healthy = [](const Json& instance) { return instance["healthy"].boolean(); };
  return std::all_of(instances->begin(), instances->end(), healthy) ? 0 : kExitFailure;
}

}  // namespace minion
