#include "minion/commands.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "common/base/process.h"
#include "common/base/strings.h"

namespace minion {
namespace {

struct Subcommand {
  std::string_view name;
  int (*run)(const Arguments&);
  std::string_view summary;
};

constexpr Subcommand kSubcommands[] = {
    {"run", run_command, "Runs this node: the executor and the proxy, under a supervisor"},
    {"status", status_command, "Shows what runs on this host, and what is wrong"},
    {"metrics", metrics_command, "Prints this host's metrics, for Prometheus"},
    {"logs", logs_command, "Prints the executor's or the proxy's log"},
    {"doctor", doctor_command, "Checks this host, and gives the remedy for each problem"},
    {"check", check_command, "Reads manifests as static pods are read"},
    {"logrotate", logrotate_command, "Copies standard input to a file, rotating it"},
    {"executor", executor_command, "Runs pods, with no supervisor"},
    {"proxy", proxy_command, "Serves Service addresses, with no supervisor"},
    {"gateway", gateway_command, "Lets a host that runs no pod reach pods and Services"},
};

std::string usage() {
  std::string text =
      "usage: minion COMMAND [FLAG...]\n\n"
      "Runs Kubernetes pods on this host, under Mesos or by itself.\n\nCommands:\n";
  for (const auto& command : kSubcommands) {
    text += fmt::format("  {:11}{}\n", command.name, command.summary);
  }
  return text +
         "\n'minion COMMAND --help' lists its flags; 'minion --version' gives the version.\n";
}

int refuse_subcommand(const std::string& word) {
  std::vector<std::string> names;
  for (const auto& command : kSubcommands) names.emplace_back(command.name);
  const auto closest = closest_match(word, names);
  const std::string hint = word.starts_with('-') ? " (flags go after the command)"
                           : closest             ? fmt::format(" (did you mean {}?)", *closest)
                                                 : "";
  fmt::print(stderr, "minion: unknown command \"{}\"{}; see 'minion --help'\n", printable(word),
             hint);
  return kExitUsage;
}

// Otherwise the first files to be opened would take their places, and receive our messages.
void open_missing_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

}  // namespace

int dispatch(const Arguments& arguments) {
  open_missing_standard_streams();
  // Like a full disk, a limit on file size is an error from write().
  std::signal(SIGXFSZ, SIG_IGN);
  if (arguments.empty()) {
    fmt::print(stderr, "{}", usage());
    return kExitUsage;
  }
  const std::string& word = arguments.front();
  if (word == "help" && arguments.size() > 1) return dispatch({arguments[1], "--help"});
  if (word == "help" || word == "--help" || word == "-h") {
    fmt::print("{}", usage());
    return 0;
  }
  if (word == "version" || word == "--version") {
    fmt::print("minion {}\n", version());
    return 0;
  }
  for (const auto& command : kSubcommands) {
    if (word == command.name) return command.run({arguments.begin() + 1, arguments.end()});
  }
  return refuse_subcommand(word);
}

}  // namespace minion
