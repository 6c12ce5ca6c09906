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
    {"init", init_command, "Makes this host the control plane of a new cluster"},
    {"renew", renew_command, "Renews the certificates that init made"},
    {"doctor", doctor_command, "Checks the whole cluster, and gives the remedy for each problem"},
    {"status", status_command, "Shows the leader, the agents, their pods and the pods that wait"},
    {"why", why_command, "Says what one pod waits for"},
    {"roll", roll_command, "Upgrades the outdated nodes"},
    {"kamikaze", kamikaze_command, "Ends the idle minions"},
    {"teardown", teardown_command, "Removes the framework"},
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

void mention_commands(FlagSet& flags) {
  for (const Subcommand& command : kSubcommands)
    flags.mention_command(command.name, command.summary);
}

}  // namespace minion::scheduler
