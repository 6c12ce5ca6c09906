// This uses the first version of Boost.Process. The second waits with pidfd_open, which would rule
// out kernels before 5.3, or else takes over SIGCHLD.
#include "common/base/program.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <tuple>

#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/error.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/posix.hpp>

#include "common/base/background.h"
#include "common/base/process.h"
#include "common/base/strings.h"
#include "common/base/within.h"

namespace minion {
namespace {

namespace process = boost::process;

constexpr std::size_t kLongestMessages = 16 << 10;
constexpr std::size_t kLongestKeptOutput = 1 << 20;

Result<std::string> find_program(const std::string& name) {
  if (name.starts_with('/')) return name;
  for (const std::string& folder : split(environment_variable("PATH") + ":/usr/sbin:/sbin", ':')) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (folder.starts_with('/') && access(path.c_str(), X_OK) == 0) return path;
  }
  return fail(Error{.message = fmt::format("the program {} is not installed", name),
                    .code = errno_code(ENOENT)});
}

// The input is a file. With a pipe, a caller that died while writing would leave the program half a
// transaction to apply.
Result<Fd> make_memory_file(std::string_view text) {
  Fd file(memfd_create("program", MFD_CLOEXEC));
  if (!file) return fail_errno("cannot make a file in memory");
  if (auto written = write_all(file.get(), text); !written) return fail(written.error());
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

struct Pipe {
  Fd reader;  // It does not block.
  Fd writer;
};

Result<Pipe> make_output_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

// It points into the invocation and into this process's own environment.
std::vector<char*> environment_of(Invocation& invocation) {
  std::vector<char*> all;
  for (std::string& variable : invocation.variables) all.push_back(variable.data());
  for (char** own = environ; invocation.inherits_environment && *own != nullptr; ++own) {
    const std::string_view name(*own, std::string_view(*own).find('=') + 1);
    const auto overrides = [&](const std::string& given) { return given.starts_with(name); };
    if (std::ranges::none_of(invocation.variables, overrides)) all.push_back(*own);
  }
  all.push_back(nullptr);
  return all;
}

// What Boost.Process has no option for.
struct ChildSetup : process::extend::handler {
  char** environment = nullptr;
  const Fd* mount_namespace = nullptr;

  template <class Executor>
  void on_setup(Executor& executor) const {
    executor.env = environment;
  }

  // The loop blocks the signals that it reads, and the program would inherit that.
  template <class Executor>
  void on_exec_setup(Executor& executor) const {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    // Minion's own low OOM score must not protect a program that may grow without bound.
    const Fd score(open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC));
    char sign = 0;
    if (read(score.get(), &sign, 1) == 1 && sign == '-') std::ignore = write(score.get(), "0", 1);
    if (mount_namespace != nullptr && setns(mount_namespace->get(), CLONE_NEWNS) != 0) {
      executor.set_error(std::error_code(errno, std::system_category()), "setns");
      _exit(EXIT_FAILURE);
    }
  }
};

// Shared by the loop, which may kill the program, and the thread that waits for it.
class RunningProgram {
 public:
  // Gives the pipe that carries what the program prints, apart from what goes to `output`, if that
  // is open.
  Result<Fd> start(Invocation& invocation, const Fd& output) {
    const auto path = find_program(invocation.command.front());
    if (!path) return fail(path.error());
    const auto input = make_memory_file(invocation.input);
    if (!input) return fail(input.error());
    auto pipe = make_output_pipe();
    if (!pipe) return fail(pipe.error());
    const Fd& writer = pipe->writer;

    const std::vector arguments(invocation.command.begin() + 1, invocation.command.end());
    std::vector<char*> environment = environment_of(invocation);
    std::error_code error;
    // A fork would copy the page tables of a large process, and stall the loop meanwhile.
    child_ =
        process::child(process::exe = *path, process::args = arguments, process::posix::use_vfork,
                       process::posix::fd.bind(STDIN_FILENO, input->get()),
                       process::posix::fd.bind(STDOUT_FILENO, (output ? output : writer).get()),
                       process::posix::fd.bind(STDERR_FILENO, writer.get()),
                       ChildSetup{.environment = environment.data(),
                                  .mount_namespace = invocation.mount_namespace.get()},
                       error);
    if (!error) return std::move(pipe->reader);
    errno = error.value();
    return fail_errno("cannot run {}", *path);
  }

  // Blocks. Even a killed process may take long to end, if it is inside the kernel.
  Result<> wait() {
    // The process is reaped only under the lock, since its pid may then become another's.
    siginfo_t ignored{};
    while (waitid(P_PID, static_cast<id_t>(child_.id()), &ignored, WEXITED | WNOWAIT) != 0 &&
           errno == EINTR) {
    }
    const std::lock_guard lock(mutex_);
    std::error_code error;
    child_.wait(error);
    reaped_ = true;
    return error ? fail("cannot wait for it: {}", error.message()) : Result<>();
  }

  // Boost's terminate() would also wait.
  void kill_unless_ended() {
    const std::lock_guard lock(mutex_);
    if (!reaped_) kill(child_.id(), SIGKILL);
  }

  int status() const { return child_.native_exit_code(); }

 private:
  std::mutex mutex_;
  process::child child_;
  bool reaped_ = false;
};

class KillOnCancel {
 public:
  explicit KillOnCancel(RunningProgram& program) : program_(program) {}
  KillOnCancel(const KillOnCancel&) = delete;
  ~KillOnCancel() { program_.kill_unless_ended(); }

 private:
  RunningProgram& program_;
};

// Keeps the beginning of what comes through a pipe, and discards the rest.
class OutputReader {
 public:
  OutputReader(Loop& loop, Fd pipe, std::size_t longest)
      : pipe_(std::move(pipe)), watch_(loop, pipe_.get()), longest_(longest) {
    watch_.on_readable([this] { read_some(); });
  }

  // For when the program has ended.
  std::string take() {
    for (bool more = true; more && text_.size() < longest_;) more = read_some();
    return std::move(text_);
  }

 private:
  bool read_some() {
    std::array<char, 4096> buffer{};
    const ssize_t size = read(pipe_.get(), buffer.data(), buffer.size());
    if (size == 0) watch_.on_readable(nullptr);
    if (size <= 0) return false;
    text_.append(buffer.data(), std::min(static_cast<std::size_t>(size), longest_ - text_.size()));
    return true;
  }

  Fd pipe_;
  FdWatch watch_;
  std::size_t longest_;
  std::string text_;
};

// This waits for the exit and not for the end of the output: a program may close its output early,
// or leave it open in a child of its own.
Task<Result<ProgramExit>> start_and_wait(Loop& loop, Invocation invocation) {
  const std::string name = invocation.command.front();
  const auto program = std::make_shared<RunningProgram>();
  Result<Pipe> kept = invocation.keeps_output ? make_output_pipe() : Pipe();
  if (!kept) co_return fail(kept.error());
  Result<Fd> pipe = program->start(invocation, kept->writer);
  if (!pipe) co_return fail(pipe.error());
  const KillOnCancel guard(*program);
  OutputReader messages(loop, std::move(*pipe), kLongestMessages);
  std::optional<OutputReader> output;
  if (kept->reader) output.emplace(loop, std::move(kept->reader), kLongestKeptOutput);

  auto waiting = in_background(loop, [program] { return program->wait(); });
  const Result<> waited = co_await waiting;
  if (!waited) co_return fail(waited.error(), "running {}", name);
  const int status = program->status();
  if (WIFSIGNALED(status)) co_return fail("{} was ended by signal {}", name, WTERMSIG(status));
  const std::string said = messages.take();
  ProgramExit exit{WEXITSTATUS(status), printable(said.substr(0, said.find('\n'))), "", said};
  if (output) exit.output = output->take();
  co_return exit;
}

}  // namespace

Task<Result<ProgramExit>> run_to_exit(Loop& loop, Invocation invocation) {
  const std::string name = invocation.command.front();
  const Duration timeout = invocation.timeout;
  auto running = within(loop, timeout, start_and_wait(loop, std::move(invocation)));
  const auto outcome = co_await running;
  if (outcome) co_return *outcome;
  co_return fail("running {}: it did not end within {}", name, format_duration(timeout));
}

Task<Result<>> run_program(Loop& loop, std::vector<std::string> command, std::string input) {
  const std::string name = command.front();
  auto running = run_to_exit(loop, {.command = std::move(command), .input = std::move(input)});
  const auto exit = co_await running;
  if (!exit) co_return fail(exit.error());
  if (exit->code != 0) co_return fail("{} failed: {}", name, exit->first_line);
  co_return Result<>();
}

}  // namespace minion
