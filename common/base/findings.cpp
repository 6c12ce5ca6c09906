#include "common/base/findings.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/files.h"
#include "common/base/process.h"
#include "common/base/strings.h"

namespace minion {
namespace {

// "7 agents (a, b, c, d, e and 2 more): "
std::string count_agents(const std::vector<std::string>& agents) {
  constexpr std::size_t kMostNamed = 5;
  if (agents.empty()) return "";
  return fmt::format("{} agent{} ({}): ", agents.size(), agents.size() == 1 ? "" : "s",
                     join_some(agents, kMostNamed));
}

}  // namespace

bool has_error(const Findings& findings) {
  return std::ranges::count(findings, Verdict::kError, &Finding::verdict) > 0;
}

void DoctorReport::add(std::string_view check, const Findings& findings) {
  constexpr std::string_view kVerdicts[] = {"ok", "skipped", "warning", "error"};
  constexpr std::size_t kLongestLine = 4096;
  failed_ = failed_ || has_error(findings);
  for (const auto& [verdict, message, remedy, agents] : findings) {
    const std::string_view result = kVerdicts[static_cast<std::size_t>(verdict)];
    all_.push(Json::object({{"check", check}, {"result", result}, {"message", message}})
                  .set_unless_empty("remedy", remedy)
                  .set_unless_empty("agents", agents));
    if (json_) continue;
    print(fmt::format("{:9}{:13}{}", result, check,
                      printable(count_agents(agents) + message, kLongestLine)));
    if (!remedy.empty()) print(fmt::format("{:22}Remedy: {}", "", printable(remedy, kLongestLine)));
  }
}

int DoctorReport::finish() {
  if (json_) print(trim(Json::object({{"findings", all_}}).dump_indented()));
  return failed_ ? kExitFailure : 0;
}

void DoctorReport::print(std::string_view line) {
  if (!write_all(STDOUT_FILENO, fmt::format("{}\n", line))) failed_ = true;
}

}  // namespace minion
