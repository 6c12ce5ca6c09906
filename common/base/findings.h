// What `minion doctor` and `minion-scheduler doctor` find, and how they print it.
#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"

namespace minion {

struct Finding {
  enum class Verdict { kOk, kSkipped, kWarning, kError };
  Verdict verdict;
  std::string message;
  std::string remedy;               // Empty if the message has it, or if nothing is wrong.
  std::vector<std::string> agents;  // Those that it is about, if it is about some only.
};
using Verdict = Finding::Verdict;
using Findings = std::vector<Finding>;

template <class... Args>
Finding found(Verdict verdict, fmt::format_string<Args...> format, Args&&... args) {
  return {verdict, fmt::vformat(format, fmt::make_format_args(args...))};
}

bool has_error(const Findings& findings);

// Prints each finding as it comes, since a check may wait for a server; or all at the end as JSON.
class DoctorReport {
 public:
  explicit DoctorReport(bool json) : json_(json) {}

  void add(std::string_view check, const Findings& findings);

  // Gives the exit code.
  int finish();

 private:
  void print(std::string_view line);

  bool json_;
  bool failed_ = false;
  Json all_ = Json::array();
};

}  // namespace minion
