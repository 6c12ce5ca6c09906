#include "static-pods/problem.h"

#include <fmt/core.h>

#include "common/base/strings.h"

namespace minion::static_pods {

std::string Problem::str() const {
  return fmt::format("{}{}: {}{}{}", printable(file),
                     line > 0 ? fmt::format(", line {}", line) : "", printable(field),
                     field.empty() ? "" : ": ", printable(text, 1024));
}

}  // namespace minion::static_pods
