// What `minion doctor` says about the container runtime and cgroups.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace minion::executor {

struct RuntimeDiagnosis {
  enum class Verdict { kOk, kSkipped, kWarning, kError };
  struct Check {
    std::string subject;  // The runtime's name, "cgroups" or "containment".
    Verdict verdict = Verdict::kOk;
    std::string text;  // With the remedy, if something is wrong.
  };
  struct Directory {
    std::string description;
    std::string path;
  };

  std::vector<Check> checks;
  std::optional<Directory> storage;  // Where the runtime keeps images, if it has answered.
};

}  // namespace minion::executor
