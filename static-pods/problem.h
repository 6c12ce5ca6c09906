#pragma once

#include <string>

namespace minion::static_pods {

struct Problem {
  enum class Severity { kError, kWarning };

  Severity severity = Severity::kError;
  std::string file;
  int line = 0;       // Zero when it concerns the whole file.
  std::string field;  // "spec.containers[0].image", or nothing.
  std::string text;

  bool is_error() const { return severity == Severity::kError; }

  // One line:    web.yaml, line 14: spec.containers[0].imag: unknown field (did you mean "image"?)
  std::string str() const;

  bool operator==(const Problem&) const = default;
};

}  // namespace minion::static_pods
