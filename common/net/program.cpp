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
#include <mutex>

#include "common/base/background.h"
#include "common/base/process.h"
#include "common/base/strings.h"
#include "common/base/within.h"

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
                    .code = errno_code(ENOENT)});
}

// A file and not a pipe, so that a caller that dies while writing cannot leave half a transaction.
Result<Fd> make_input(std::string_view text) {
  Fd file(memfd_create("input", MFD_CLOEXEC));
  if (!file) return fail_errno("cannot make a file in memory");
  if (auto written = write_all(file.get(), text); !written) return fail(written.error());
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

// Shared by the loop, which may kill it, and the thread that waits for it.
class Child {
 public:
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

  // Blocks. Even a killed process may take long to end, if it is inside the kernel.
  void wait() {
    siginfo_t ignored{};
    while (waitid(P_PID, static_cast<id_t>(pid_), &ignored, WEXITED | WNOWAIT) != 0 &&
           errno == EINTR) {
    }
    // Once it is reaped, its pid may become another's.
    const std::lock_guard lock(mutex_);
    waitpid(std::exchange(pid_, 0), &status_, 0);
  }

  void kill_unless_ended() {
    const std::lock_guard lock(mutex_);
    if (pid_ > 0) kill(pid_, SIGKILL);
  }

  int status() const { return status_; }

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

  std::mutex mutex_;
  pid_t pid_ = 0;
  int status_ = 0;
};

class KillOnCancel {
 public:
  explicit KillOnCancel(Child& child) : child_(child) {}
  KillOnCancel(const KillOnCancel&) = delete;
  ~KillOnCancel() { child_.kill_unless_ended(); }

 private:
  Child& child_;
};

// Keeps the beginning of what comes through a pipe, and discards the rest.
class OutputReader {
 public:
  OutputReader(Loop& loop, Fd pipe) : pipe_(std::move(pipe)), watch_(loop, pipe_.get()) {
    watch_.on_readable([this] { read_some(); });
  }

  std::string first_line() {
    read_some();
    return printable(text_.substr(0, text_.find('\n')), kLongestOutput);
  }

 private:
  void read_some() {
    std::array<char, 4096> buffer{};
    const ssize_t size = read(pipe_.get(), buffer.data(), buffer.size());
    if (size == 0) watch_.on_readable(nullptr);
    if (size > 0 && text_.size() < kLongestOutput) {
      text_.append(buffer.data(), static_cast<std::size_t>(size));
    }
  }

  Fd pipe_;
  FdWatch watch_;
  std::string text_;
};

// The end of its output says nothing: a program may close it early, or leave it to a child.
Task<Result<>> run_until_exit(Loop& loop, std::vector<std::string> command, std::string input) {
  const std::string name = command.front();
  const auto child = std::make_shared<Child>();
  Result<Fd> pipe = child->start(std::move(command), input);
  if (!pipe) co_return fail(pipe.error());
  const KillOnCancel guard(*child);
  OutputReader output(loop, std::move(*pipe));

  auto waiting = in_background(loop, [child] {
    child->wait();
    return Result<>();
  });
  const Result<> waited = co_await waiting;
  if (!waited) {
    child->kill_unless_ended();
    child->wait();
    co_return fail(waited.error(), "running {}", name);
  }
  const int status = child->status();
  if (status == 0) co_return Result<>();
  if (WIFSIGNALED(status)) co_return fail("{} was ended by signal {}", name, WTERMSIG(status));
  co_return fail("{} failed: {}", name, output.first_line());
}

}  // namespace

Task<Result<>> run_program(Loop& loop, std::vector<std::string> command, std::string input) {
  const std::string name = command.front();
  auto running =
      within(loop, kLongestRun, run_until_exit(loop, std::move(command), std::move(input)));
  const auto outcome = co_await running;
  if (outcome) co_return *outcome;
  co_return fail("running {}: it did not end within {}", name, format_duration(kLongestRun));
}

}  // namespace minion
