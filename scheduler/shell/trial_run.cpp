#include "scheduler/shell/trial_run.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "common/base/files.h"
#include "common/base/process.h"
#include "common/base/strings.h"

namespace minion::scheduler {

Result<> try_arguments(int program, std::vector<std::string> arguments) {
  constexpr unsigned kLongestTrialSeconds = 30;
  // A --config among them names a file on the agents.
  arguments.insert(arguments.end(), {"--config=", "--dry-run"});
  std::vector<char*> words;
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  std::array<char*, 1> no_variables{};

  const Fd output(memfd_create("output", MFD_CLOEXEC));
  const pid_t child = output ? fork() : -1;
  if (child == 0) {
    dup2(output.get(), STDOUT_FILENO);
    dup2(output.get(), STDERR_FILENO);
    alarm(kLongestTrialSeconds);
    fexecve(program, words.data(), no_variables.data());
    _exit(kExitFailure);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status) ||
      WEXITSTATUS(status) != kExitUsage) {
    return {};
  }
  const std::string said = read_file(fmt::format("/proc/self/fd/{}", output.get())).value_or("");
  return fail("the agents would refuse their flags: {}",
              printable(said.substr(0, said.find('\n'))));
}

}  // namespace minion::scheduler
