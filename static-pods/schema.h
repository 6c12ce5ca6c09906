#pragma once

#include <string_view>

#include "static-pods/findings.h"

namespace minion::static_pods {

// Checks a value, to its full depth, against a type of pod_types.h. Gives it back without nulls and
// dropped fields, with its keys in a fixed order and its quantities as strings. That is of no use
// if an error was found.
Json conform(const Field& field, std::string_view type, Findings& findings);

}  // namespace minion::static_pods
