#pragma once

#include <string_view>

#include "static-pods/diagnostics.h"

namespace minion::static_pods {

// Checks a value, to its full depth, against a type of pod_types.h. Gives it back without nulls and
// dropped fields, with its keys in a fixed order and its quantities as strings. The result must not
// be used if an error was reported.
Json check_schema(const Field& field, std::string_view type, Diagnostics& diagnostics);

}  // namespace minion::static_pods
