#pragma once

#include "static-pods/diagnostics.h"

namespace minion::static_pods {

// The API server's rules that concern more than one field, for a pod that check_schema() has
// passed.
void check_rules(const Field& pod, Diagnostics& diagnostics);

}  // namespace minion::static_pods
