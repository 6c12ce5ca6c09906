// What `minion doctor` says about Docker and cgroups.
#pragma once

#include <string>
#include <vector>

#include "executor/runtime/placement.h"

namespace minion::executor {

struct Finding {
  enum class Verdict { kFine, kWarning, kProblem };

  std::string subject;  // "docker", "cgroups" or "containment"
  Verdict verdict = Verdict::kFine;
  std::string text;  // With the remedy, unless all is fine.
};

// Takes what survey_host() and Docker said. Without Docker there is no verdict on containment.
std::vector<Finding> diagnose(const RuntimeOptions& options, const HostFacts& host,
                              const Result<docker::Info>& docker);

}  // namespace minion::executor
