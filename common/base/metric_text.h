// The pieces of Prometheus's text format, for those who write it a little at a time.
#pragma once

#include <string>
#include <string_view>

#include "common/base/json.h"

namespace minion {

// A name that ends in _total is a counter's, and any other a gauge's.
std::string_view usual_metric_type(std::string_view name);

// The two lines of comment before a family's samples.
std::string metric_heading(std::string_view name, std::string_view type, std::string_view help);

// a="1",b="2". The values may be any text.
std::string format_labels(const StringMap& labels);

}  // namespace minion
