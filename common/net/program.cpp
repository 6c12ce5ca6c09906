#include "common/net/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "common/base/process.h"
#include "common/base/strings.h"

namespace minion {
namespace {

constexpr Duration kLongestRun = 2min;
constexpr std::size_t kLongestOutput = 300;

Result<std::string> find_program(const std::string& name) {
  for (const std::string& folder : split(environment_variable("PATH") + ":/usr/sbin:/sbin", ':')) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (folder.starts_with('/') && access(path.c_str(), X_OK) == 0) return path;
  }
  return fail(Error{.message = fmt::format("the program {} is not installed", name),
                    .system_error = ENOENT});
}

// A file and not a pipe, so that a caller that dies while writing cannot leave half a transaction.
Result<Fd> make_input(std::string_view text) {
  Fd file(memfd_create("input", MFD_CLOEXEC));
  if (!file) return fail_errno("cannot make a file in memory");
  if (auto written = write_all(file.get(), text); !written) return fail(written.error());
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

class Child {
 public:
  Child() = default;
  Child(const Child&) = delete;
  ~Child() {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    wait();
  }

  // Gives the pipe that carries all that it prints.
  Result<Fd> start(std::vector<std::string> command, std::string_view text) {
    const auto path = find_program(command.front());
    if (!path) return fail(path.error());
    const auto input = make_input(text);
    if (!input) return fail(input.error());
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
    Fd reader(ends[0]);
    const Fd writer(ends[1]);
    fcntl(reader.get(), F_SETFL, O_NONBLOCK);
    errno = spawn(*path, command, *input, writer);
    if (errno != 0) return fail_errno("cannot run {}", *path);
    return reader;
  }

  int wait() {
    int status = 0;
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    pid_ = 0;
    return status;
  }

 private:
  int spawn(const std::string& path, std::vector<std::string>& command, const Fd& input,
            const Fd& output) {
    std::vector<char*> arguments;
    for (std::string& word : command) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.get(), STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    const int error =
        posix_spawn(&pid_, path.c_str(), &actions, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
  }

  pid_t pid_ = 0;
};

// The beginning of what comes through the pipe, once it is closed.
Task<Result<std::string>> read_output(Loop& loop, Fd pipe) {
  const TimePoint deadline = Clock::now() + kLongestRun;
  Wakeup readable;
  FdWatch watch(loop, pipe.get());
  watch.on_readable([&readable] { readable.notify(); });
  std::string output;
  std::array<char, 4096> buffer{};
  while (Clock::now() < deadline) {
    const ssize_t size = read(pipe.get(), buffer.data(), buffer.size());
    if (size == 0) co_return output;
    if (size < 0) {
      co_await readable.wait_at_most(loop, deadline - Clock::now());
    } else if (output.size() < kLongestOutput) {
      output.append(buffer.data(), static_cast<std::size_t>(size));
    }
  }
  co_return fail("it did not end within {}", format_duration(kLongestRun));
}

}  // namespace

Task<Result<>> run_program(Loop& loop, std::vector<std::string> command, std::string input) {
  const std::string name = command.front();
  Child child;
  Result<Fd> pipe = child.start(std::move(command), input);
  if (!pipe) co_return fail(pipe.error());
  Task<Result<std::string>> reading = read_output(loop, std::move(*pipe));
  const Result<std::string> output = co_await reading;
  if (!output) co_return fail(output.error(), "running {}", name);
  const int status = child.wait();
  if (status == 0) co_return Result<>();
  if (WIFSIGNALED(status)) co_return fail("{} was ended by signal {}", name, WTERMSIG(status));
  co_return fail("{} failed: {}", name,
                 printable(output->substr(0, output->find('\n')), kLongestOutput));
}

}  // namespace minion
