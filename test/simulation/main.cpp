// simulate: the scheduler's core and the real executor against a modelled cluster.
#include <climits>
#include <cstdlib>

#include "common/base/flags.h"
#include "common/base/process.h"
#include "run.h"

namespace minion::simulation {
namespace {

// So many runs meet every fault and each of these, unless the model has stopped bringing it about.
constexpr int kEnoughForEverything = 500;
constexpr std::array kRarePaths = {"agents back from unreachable",
                                   "executors shut down",
                                   "launches lost while the executor was down",
                                   "launches on a rescinded offer",
                                   "launches that raced with an executor's end",
                                   "nodes deleted",
                                   "pods evicted for an upgrade",
                                   "task records made anew"};

bool replays_exactly(std::uint64_t seed, const std::string& directory) {
  Counts unused;
  std::string first;
  std::string second;
  simulate(seed, directory, unused, &first);
  simulate(seed, directory, unused, &second);
  return first == second;
}

int run_seeds(const std::string& directory, int first, int count, int most_failures) {
  Counts counts;
  int failures = 0;
  int done = 0;
  for (; done < count && failures < most_failures; ++done) {
    const auto seed = static_cast<std::uint64_t>(first) + static_cast<std::uint64_t>(done);
    auto broken = simulate(seed, directory, counts);
    if (!broken && done < 10 && !replays_exactly(seed, directory))
      broken = "a replay went another way";
    if (!broken) continue;
    fmt::print("seed {}: {}\n", seed, *broken);
    std::fflush(stdout);
    ++failures;
  }
  for (const auto& [what, times] : counts) fmt::print("{:>12} {}\n", times, what);
  fmt::print("{} of {} seeds broke a promise; --trace=SEED shows a run\n", failures, done);
  std::vector<const char*> expected(kFaultNames.begin(), kFaultNames.end());
  expected.insert(expected.end(), kRarePaths.begin(), kRarePaths.end());
  for (const char* each : expected) {
    if (done < kEnoughForEverything || counts.contains(each)) continue;
    fmt::print("no run met \"{}\"\n", each);
    ++failures;
  }
  return failures > 0 ? kExitFailure : 0;
}

int trace_seed(const std::string& directory, std::uint64_t seed) {
  Counts counts;
  std::string trace;
  const bool broken = simulate(seed, directory, counts, &trace).has_value();
  fmt::print("{}", trace);
  return broken ? kExitFailure : 0;
}

int simulation_main(const Arguments& arguments) {
  int first = 1;
  int seeds = 500;
  int most_failures = 10;
  int traced = 0;
  FlagSet flags("simulate", "", "Runs Minion against a modelled cluster, under faults.");
  flags.add("seeds", seeds, 1, INT_MAX, "How many runs to make.");
  flags.add("first", first, 1, INT_MAX, "The first seed.");
  flags.add("most-failures", most_failures, 1, INT_MAX, "Stops after so many broken runs.");
  flags.add("trace", traced, 0, INT_MAX, "Runs only this seed, and prints all that happens.");
  if (const auto parsed = flags.parse_or_exit_code(arguments); !parsed) return parsed.error();
  // The executors write real files, which is quickest in memory.
  std::string directory = "/dev/shm/minion-simulation-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) {
    fmt::print(stderr, "{}\n", fail_errno("cannot make {}", directory).value().message);
    return kExitFailure;
  }
  const int code = traced != 0 ? trace_seed(directory, static_cast<std::uint64_t>(traced))
                               : run_seeds(directory, first, seeds, most_failures);
  return remove_tree(directory) ? code : kExitFailure;
}

}  // namespace
}  // namespace minion::simulation

int main(int argc, char** argv) {
  minion::prepare_process();
  return minion::simulation::simulation_main({argv + 1, argv + argc});
}
