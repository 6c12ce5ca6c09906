#include "executor/stats/proc_files.h"

#include <sys/sysmacros.h>

#include <algorithm>

#include "common/base/strings.h"
#include "common/contract/pod_network.h"

namespace minion::executor::stats {
namespace {

std::vector<std::int64_t> numbers_in(std::string_view line) {
  std::vector<std::int64_t> numbers;
  for (const std::string& piece : split(line, ' ')) {
    if (const auto number = parse_integer(piece)) numbers.push_back(*number);
  }
  return numbers;
}

// The numbers on the line that begins with that word.
std::vector<std::int64_t> numbers_after(std::string_view word,
                                        const std::vector<std::string>& lines) {
  const auto found = std::ranges::find(
      lines, word, [](std::string_view line) { return line.substr(0, line.find(' ')); });
  return found != lines.end() ? numbers_in(*found) : std::vector<std::int64_t>();
}

std::int64_t first_after(std::string_view word, const std::vector<std::string>& lines) {
  const std::vector<std::int64_t> numbers = numbers_after(word, lines);
  return numbers.empty() ? 0 : numbers.front();
}

bool is_ignored_interface(std::string_view name) {
  return name == "lo" || name.starts_with("veth") || name.starts_with("docker") ||
         name.starts_with(contract::kPodLinkPrefix);
}

}  // namespace

std::optional<MachineStats> parse_machine(const MachineTexts& texts, Duration clock_tick,
                                          WallTime now) {
  const std::vector<std::string> stat = split(texts.stat, '\n');
  const std::vector<std::string> meminfo = split(texts.meminfo, '\n');
  const std::vector<std::string> vmstat = split(texts.vmstat, '\n');
  const auto memory = [&](std::string_view word) { return kibibytes(first_after(word, meminfo)); };

  enum { kUser, kNice, kSystem, kIdle, kWaiting, kInterrupts, kSoftInterrupts, kColumns };
  const std::vector<std::int64_t> ticks = numbers_after("cpu", stat);
  const Bytes total = memory("MemTotal:");
  if (ticks.size() < kColumns || total.count == 0) return std::nullopt;
  const Duration user = (ticks[kUser] + ticks[kNice]) * clock_tick;
  const Duration system =
      (ticks[kSystem] + ticks[kInterrupts] + ticks[kSoftInterrupts]) * clock_tick;
  const Bytes usage = total - memory("MemFree:");
  const Sample sample{.cgroup = "/",
                      .at = now,
                      .started = WallTime(first_after("btime", stat) * 1s),
                      .cpu = {user + system, user, system},
                      .memory = {.usage = usage,
                                 .working_set = usage - memory("Inactive(file):"),
                                 .rss = memory("AnonPages:"),
                                 .cache = memory("Cached:") + memory("Buffers:"),
                                 .mapped_file = memory("Mapped:"),
                                 .swap = memory("SwapTotal:") - memory("SwapFree:"),
                                 .page_faults = first_after("pgfault", vmstat),
                                 .major_page_faults = first_after("pgmajfault", vmstat),
                                 .limit = total}};
  const auto is_of_one_core = [](const std::string& line) {
    return line.starts_with("cpu") && !line.starts_with("cpu ");
  };
  return MachineStats{sample, std::ranges::count_if(stat, is_of_one_core), memory("SwapTotal:")};
}

std::vector<InterfaceStats> parse_interfaces(std::string_view net_dev) {
  constexpr std::size_t kColumnsEachWay = 8;
  std::vector<InterfaceStats> interfaces;
  for (const std::string_view line : split(net_dev, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    const std::string_view name = trim(line.substr(0, colon));
    if (is_ignored_interface(name)) continue;
    const std::vector<std::int64_t> counts = numbers_in(line.substr(colon + 1));
    if (counts.size() != 2 * kColumnsEachWay) continue;
    const auto from = [&](std::size_t first) {
      return InterfaceStats::Direction{counts[first], counts[first + 1], counts[first + 2],
                                       counts[first + 3]};
    };
    interfaces.push_back({printable(name), from(0), from(kColumnsEachWay)});
    if (interfaces.size() == kMostInterfaces) break;
  }
  return interfaces;
}

std::map<dev_t, std::string> parse_device_names(std::string_view partitions) {
  std::map<dev_t, std::string> names;
  for (const std::string& line : split(partitions, '\n')) {
    const std::vector<std::int64_t> numbers = numbers_in(line);
    if (numbers.size() < 2) continue;
    names[makedev(static_cast<unsigned>(numbers[0]), static_cast<unsigned>(numbers[1]))] =
        "/dev/" + line.substr(line.rfind(' ') + 1);
  }
  return names;
}

}  // namespace minion::executor::stats
