#include "executor/eviction/pressure.h"

#include "common/base/strings.h"
#include "executor/pods/qos.h"

namespace minion::executor {
namespace {

constexpr std::int64_t kSystemCriticalPriority = 2'000'000'000;

}  // namespace

bool is_critical(const kube::PodSpec& pod, bool is_static) {
  return is_static || pod.priority >= kSystemCriticalPriority;
}

std::optional<std::string> refusal_under(Pressure pressure, const kube::PodSpec& pod) {
  const bool minds_memory =
      qos_class(pod) == QosClass::kBestEffort && !pod.tolerates_memory_pressure;
  const bool refused = pressure.disk || pressure.pids || (pressure.memory && minds_memory);
  if (!refused || is_critical(pod, false)) return std::nullopt;
  std::vector<std::string> conditions;
  if (pressure.memory) conditions.emplace_back("MemoryPressure");
  if (pressure.disk) conditions.emplace_back("DiskPressure");
  if (pressure.pids) conditions.emplace_back("PIDPressure");
  return fmt::format("The node had condition: [{}]. ", join(conditions, " "));
}

}  // namespace minion::executor
