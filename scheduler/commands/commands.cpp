#include "scheduler/commands/commands.h"

#include "common/base/process.h"
#include "common/base/strings.h"

namespace minion::scheduler {
namespace {

struct Subcommand {
  std::string_view name;
  int (*run)(const Arguments&);
  std::string_view summary;
};

constexpr Subcommand kSubcommands[] = {
    {"roll", roll_command, "upgrades the outdated nodes"},
    {"kamikaze", kamikaze_command, "ends the idle minions"},
    {"teardown", teardown_command, "removes the framework"},
};

}  // namespace

int dispatch(const Arguments& arguments) {
  std::vector<std::string> names;
  for (const Subcommand& command : kSubcommands) {
    if (arguments.front() == command.name) {
      return command.run({arguments.begin() + 1, arguments.end()});
    }
    names.emplace_back(command.name);
  }
  fmt::print(stderr, "minion-scheduler: unknown command \"{}\"; there are {}\n",
             printable(arguments.front()), join(names, ", "));
  return kExitUsage;
}

std::string describe_commands() {
  std::vector<std::string> parts;
  for (const Subcommand& command : kSubcommands) {
    parts.push_back(fmt::format("'{}' {}", command.name, command.summary));
  }
  return fmt::format("It also has commands, which go first and have their own --help: {}.",
                     join(parts, ", "));
}

}  // namespace minion::scheduler
