#pragma once

#include "static-pods/findings.h"

namespace minion::static_pods {

// The API server's rules that concern more than one field, for a pod that conform() has passed.
void check_rules(const Field& pod, Findings& findings);

}  // namespace minion::static_pods
