#include "executor/stats/stats.h"

namespace minion::executor::stats {
namespace {

constexpr Duration kShortestRateInterval = 1s;

}  // namespace

void Sample::add(const Sample& other) {
  at = std::max(at, other.at);
  cpu.total += other.cpu.total;
  cpu.user += other.cpu.user;
  cpu.system += other.cpu.system;
  memory.usage += other.memory.usage;
  memory.working_set += other.memory.working_set;
  memory.rss += other.memory.rss;
  memory.cache += other.memory.cache;
  memory.mapped_file += other.memory.mapped_file;
  memory.swap += other.memory.swap;
  memory.page_faults += other.memory.page_faults;
  memory.major_page_faults += other.memory.major_page_faults;
}

std::int64_t CpuRate::nanocores(const Sample& sample) {
  if (at_ && sample.at >= *at_ && sample.at - *at_ < kShortestRateInterval) return nanocores_;
  const Duration passed = sample.at - at_.value_or(sample.started);
  const Duration used = sample.cpu.total - used_;
  const double cores = passed > 0s && used > 0s ? in_seconds(used) / in_seconds(passed) : 0;
  at_ = sample.at;
  used_ = sample.cpu.total;
  nanocores_ = static_cast<std::int64_t>(cores * 1e9);
  return nanocores_;
}

}  // namespace minion::executor::stats
