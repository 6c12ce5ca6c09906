// Whether this host can run containers, and hold them to their limits.
#include "minion/doctor/checks.h"

namespace minion::doctor {

Finding finding_of(const executor::RuntimeDiagnosis::Check& check) {
  using enum executor::RuntimeDiagnosis::Verdict;
  const Verdict verdict = check.verdict == kOk        ? Verdict::kOk
                          : check.verdict == kSkipped ? Verdict::kSkipped
                          : check.verdict == kWarning ? Verdict::kWarning
                                                      : Verdict::kError;
  return {verdict, check.text};
}

}  // namespace minion::doctor
