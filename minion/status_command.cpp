#include <unistd.h>

#include <map>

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

  auto answers = status::ask_instances(node.runtime_dir);
  if (!answers) {
    fmt::print(stderr, "minion status: {}\n", answers.error().message);
    return kExitFailure;
  }
  // The answers are kept for --json, since a newer minion may have members that this one lacks.
  std::multimap<std::string, std::pair<status::Instance, Json>> by_root_dir;
  for (Json& answer : *answers) {
    const status::Instance instance = status::decode_instance(answer);
    by_root_dir.emplace(instance.root_dir, std::pair(instance, std::move(answer)));
  }

  Json list = Json::array();
  std::string text;
  bool healthy = true;
  for (const auto& [root_dir, entry] : by_root_dir) {
    const auto& [instance, answer] = entry;
    list.push(answer);
    text += (text.empty() ? "" : "\n\n") + status::render(instance);
    healthy = healthy && instance.healthy();
  }
  if (json) {
    text = std::string(trim(Json::object({{"instances", list}}).dump_indented())) + "\n";
  } else if (by_root_dir.empty()) {
    text = fmt::format("No minion is running with the runtime directory {}.\n", node.runtime_dir);
  }
  if (!write_all(STDOUT_FILENO, text)) return kExitFailure;

  if (by_root_dir.empty()) return kExitNotRunning;
  return healthy ? 0 : kExitFailure;
}

}  // namespace minion
