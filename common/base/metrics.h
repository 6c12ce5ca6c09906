// Prometheus's text format.
#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <string>

#include "common/base/json.h"
#include "common/base/time.h"

namespace minion {

struct DurationHistogram {
  static constexpr std::array kBounds = {0.01, 0.025, 0.05, 0.1,  0.25, 0.5,  1.0,
                                         2.5,  5.0,   10.0, 30.0, 60.0, 300.0};

  void add(Duration duration);

  std::array<std::int64_t, kBounds.size() + 1> counts{};  // Each in one bucket only.
  double sum = 0;
};

// Samples may be added in any order.
class Metrics {
 public:
  static constexpr const char* kContentType = "text/plain; version=0.0.4; charset=utf-8";

  // These go on every sample from now on.
  void set_common_labels(StringMap labels) { common_ = std::move(labels); }

  // A name that ends in _total is a counter's, and any other a gauge's.
  void add(const std::string& name, std::string_view help, double value, StringMap labels = {});
  void add(const std::string& name, std::string_view help, const DurationHistogram& histogram);

  // CPU time, memory, descriptors and threads. Nothing if the process has gone.
  void add_process(const std::string& prefix, pid_t pid, const StringMap& labels = {});

  std::string text() const;

 private:
  std::string& family(const std::string& name, std::string_view type, std::string_view help);
  std::string sample(std::string_view name, StringMap labels, double value) const;

  StringMap common_;
  std::map<std::string, std::string> families_;
};

}  // namespace minion
