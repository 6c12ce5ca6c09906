#include "common/base/metrics.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/files.h"
#include "common/base/metric_text.h"
#include "common/base/strings.h"

namespace minion {

void DurationHistogram::add(Duration duration) {
  const double seconds = std::chrono::duration<double>(duration).count();
  ++counts.at(
      static_cast<std::size_t>(std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()));
  sum += seconds;
}

std::string& Metrics::family(const std::string& name, std::string_view type,
                             std::string_view help) {
  std::string& text = families_[name];
  if (text.empty()) text = metric_heading(name, type, help);
  return text;
}

std::string Metrics::sample(std::string_view name, StringMap labels, double value) const {
  labels.insert(common_.begin(), common_.end());
  return fmt::format("{}{} {}\n", name, labels.empty() ? "" : "{" + format_labels(labels) + "}",
                     value);
}

void Metrics::add(const std::string& name, std::string_view help, double value, StringMap labels) {
  family(name, usual_metric_type(name), help) += sample(name, std::move(labels), value);
}

void Metrics::add(const std::string& name, std::string_view help,
                  const DurationHistogram& histogram) {
  std::string& text = family(name, "histogram", help);
  double count = 0;
  for (std::size_t i = 0; i < histogram.counts.size(); ++i) {
    count += static_cast<double>(histogram.counts.at(i));
    const auto& bounds = DurationHistogram::kBounds;
    const std::string bound = i < bounds.size() ? fmt::format("{}", bounds.at(i)) : "+Inf";
    text += sample(name + "_bucket", {{"le", bound}}, count);
  }
  text += sample(name + "_sum", {}, histogram.sum) + sample(name + "_count", {}, count);
}

void Metrics::add_process(const std::string& prefix, pid_t pid, const StringMap& labels) {
  const auto stat = read_file(fmt::format("/proc/{}/stat", pid), kibibytes(4));
  if (!stat) return;
  // The second field is the name, in brackets, which may hold anything.
  const auto fields = split(std::string_view(*stat).substr(stat->rfind(')') + 2), ' ');
  const auto field = [&](std::size_t number) {
    return static_cast<double>(
        number - 3 < fields.size() ? parse_integer(fields[number - 3]).value_or(0) : 0);
  };
  add(prefix + "cpu_seconds_total", "CPU time that the process has used.",
      (field(14) + field(15)) / static_cast<double>(sysconf(_SC_CLK_TCK)), labels);
  add(prefix + "resident_memory_bytes", "Resident memory of the process.",
      field(24) * static_cast<double>(sysconf(_SC_PAGESIZE)), labels);
  add(prefix + "threads", "Threads of the process.", field(20), labels);
  if (const auto open = list_directory(fmt::format("/proc/{}/fd", pid))) {
    add(prefix + "open_fds", "Open descriptors of the process.", static_cast<double>(open->size()),
        labels);
  }
}

std::string Metrics::text() const {
  std::string all;
  for (const auto& [name, text] : families_) all += text;
  return all;
}

}  // namespace minion
