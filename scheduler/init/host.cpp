#include "scheduler/init/host.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "common/base/program.h"
#include "common/base/strings.h"
#include "scheduler/commands/operation.h"

namespace minion::scheduler::init {
namespace {

// Long enough to pull an image over a slow link.
constexpr Duration kLongestChange = 30min;

Result<> give_to_group(const std::string& path, const std::string& name) {
  const group* found = getgrnam(name.c_str());
  if (found == nullptr) return fail("there is no group {}; run `systemd-sysusers`", name);
  if (chown(path.c_str(), 0, found->gr_gid) != 0) return fail_errno("cannot chown {}", path);
  return {};
}

}  // namespace

// kubeadm ends every error with a hint about stack traces.
std::string last_lines(std::string_view messages) {
  constexpr std::size_t kMostLines = 4;
  std::vector<std::string> lines = split(trim(messages), '\n');
  std::erase_if(lines, [](const std::string& line) {
    return trim(line).empty() || line.starts_with("To see the stack trace");
  });
  if (lines.size() > kMostLines) lines.erase(lines.begin(), lines.end() - kMostLines);
  return printable(join(lines, " "), 1000);
}

Failure hopeless(std::string message) {
  return fail(Error{std::move(message), code_of(std::errc::state_not_recoverable)});
}

Result<> Host::lock() {
  if (geteuid() != 0) return fail("this needs root; use sudo");
  if (dry_run_) return {};
  auto file = open_file("/run/minion-init.lock", O_RDWR | O_CREAT, 0600);
  if (!file) return fail(file.error());
  if (flock(file->get(), LOCK_EX | LOCK_NB) != 0)
    return fail("another `minion-scheduler init` or `renew` is running; wait for it to end");
  // A kubeadm that outlives this process then still holds the lock.
  fcntl(file->get(), F_SETFD, 0);
  lock_ = std::move(*file);
  return {};
}

Result<std::string> Host::execute(Arguments command, std::string input, Duration timeout) {
  const std::string name = command.front();
  Invocation invocation{.command = std::move(command),
                        .input = std::move(input),
                        .keeps_output = true,
                        .timeout = timeout};
  const auto exit = run_until_done(loop_, run_to_exit(loop_, std::move(invocation)));
  if (!exit) return fail(exit.error());
  if (exit->code == 0) return exit->output;
  return fail("{} failed: {}", name,
              last_lines(exit->messages.empty() ? exit->output : exit->messages));
}

Result<std::string> Host::ask(Arguments command, std::string input) {
  return execute(std::move(command), std::move(input), patience_ + 1min);
}

Result<> Host::change(const std::string& what, const std::function<Result<>()>& make_change) {
  say(fmt::format("    {}{}", dry_run_ ? "would " : "", what));
  return dry_run_ ? Result<>() : make_change();
}

Result<> Host::run(Arguments command, std::string input) {
  return change("run " + join(command, " "), [&] {
    return execute(command, input, kLongestChange).map([](const std::string& /*output*/) {});
  });
}

Result<> Host::write(const std::string& path, const std::string& text, const std::string& group) {
  if (read_file(path) != text) {
    auto written = change("write " + path, [&] {
      return make_directories(parent_path(path)).and_then([&] {
        return replace_file(path, text, group.empty() ? 0600 : 0640);
      });
    });
    if (!written) return written;
    flush(parent_path(path));
  }
  // This is done each time, in case the last run ended between the two steps.
  return dry_run_ || group.empty() ? Result<>() : give_to_group(path, group);
}

void Host::flush(const std::string& directory) const {
  if (const auto opened = open_file(directory, O_RDONLY); opened && !dry_run_)
    syncfs(opened->get());
}

Result<> Host::wait_for(const std::string& what, const std::function<Result<>()>& probe) {
  constexpr Duration kBetweenNotes = 30s;
  return change("wait for " + what, [&]() -> Result<> {
    const TimePoint deadline = Clock::now() + patience_;
    for (TimePoint next_note = Clock::now() + kBetweenNotes;; std::this_thread::sleep_for(500ms)) {
      Result<> outcome = probe();
      if (outcome || outcome.error().is(std::errc::state_not_recoverable)) return outcome;
      if (Clock::now() >= deadline)
        return fail(outcome.error(), "waited {} for {}", format_duration(patience_), what);
      if (Clock::now() < next_note) continue;
      say("      not yet: " + outcome.error().message);
      next_note = Clock::now() + kBetweenNotes;
    }
  });
}

}  // namespace minion::scheduler::init
