#include "executor/runtime/docker/exec_processes.h"

#include <csignal>
#include <map>
#include <set>
#include <thread>

#include "common/base/background.h"
#include "common/base/strings.h"

namespace minion::executor::docker {
namespace {

constexpr Duration kTimeToReap = 100ms;  // A throttled container may wait that long for a CPU.
constexpr int kGentleRounds = 8;
constexpr int kMostRounds = 12;

struct Lineage {
  pid_t parent = 0;
  pid_t session = 0;
  bool catches_sigint = false;
};

// proc(5) numbers the fields. The second is the name in brackets, which may hold anything.
Lineage read_lineage(pid_t pid) {
  const std::string stat = read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  const std::vector<std::string> fields = split(stat.substr(stat.rfind(')') + 1), ' ');
  const auto field = [&](std::size_t number) {
    return number - 2 < fields.size() ? parse_integer(fields[number - 2]).value_or(0) : 0;
  };
  return {static_cast<pid_t>(field(4)), static_cast<pid_t>(field(6)),
          (field(34) >> (SIGINT - 1) & 1) != 0};
}

// runc gives each command a session of its own, which its orphans stay in. A descendant that opens
// another, as `su` does, is known by its parent.
class ExecProcesses {
 public:
  ExecProcesses(cgroups::Tree tree, std::set<std::string> cgroups, pid_t command)
      : tree_(std::move(tree)), cgroups_(std::move(cgroups)), sessions_{command} {}

  // An orphan passes to the container's PID 1, which seldom reaps, so killing all at once would
  // leave zombies to pile up. After SIGINT a shell reaps its child and runs nothing more. Whatever
  // outlives that is killed children first, while its parent is still there to reap it.
  void end() {
    for (int round = 0; round < kMostRounds; ++round) {
      const std::map<pid_t, Lineage> living = find();
      if (living.empty()) return;
      std::set<pid_t> parents;
      for (const auto& [pid, lineage] : living) parents.insert(lineage.parent);
      for (const auto& [pid, lineage] : living) {
        if (round >= kGentleRounds) kill(pid, SIGKILL);
        if (parents.contains(pid) && lineage.catches_sigint) kill(pid, SIGINT);
      }
      for (const auto& [pid, lineage] : living) {
        if (!parents.contains(pid)) kill(pid, round == 0 ? SIGINT : SIGKILL);
      }
      std::this_thread::sleep_for(kTimeToReap);
    }
  }

 private:
  std::map<pid_t, Lineage> find() {
    std::map<pid_t, Lineage> others;
    for (const std::string& cgroup : cgroups_) {
      for (const pid_t pid : tree_.processes(cgroup)) others[pid] = read_lineage(pid);
    }
    std::map<pid_t, Lineage> found;
    const auto take = [&](const auto& entry) {
      const Lineage& lineage = entry.second;
      if (!sessions_.contains(lineage.session) && !found.contains(lineage.parent)) return false;
      sessions_.insert(lineage.session);
      found.insert(entry);
      return true;
    };
    while (std::erase_if(others, take) > 0) continue;
    return found;
  }

  cgroups::Tree tree_;
  std::set<std::string> cgroups_;
  std::set<pid_t> sessions_;
};

}  // namespace

Task<> end_exec(Loop& loop, cgroups::Tree tree, ContainerId container, std::string cgroup,
                pid_t command) {
  // A command in a moved container may still be in the scope that the container left.
  const auto membership = cgroups::read_membership(command);
  const std::string found = membership ? membership->path(tree.layout(), "memory") : "";
  std::set<std::string> places;
  if (!cgroup.empty()) places.insert(cgroup);
  if (found.find(container.str()) != std::string::npos) places.insert(found);
  auto ending = in_background(loop, [processes = ExecProcesses(tree, places, command)]() mutable {
    processes.end();
    return Result<>();
  });
  std::ignore = co_await ending;
}

}  // namespace minion::executor::docker
