#include "common/http/message.h"

#include "common/base/strings.h"

namespace minion::http {

std::string find_header(const Headers& headers, std::string_view name) {
  const std::string wanted = to_lower(name);
  for (const auto& [key, value] : headers) {
    if (to_lower(key) == wanted) return value;
  }
  return {};
}

}  // namespace minion::http
