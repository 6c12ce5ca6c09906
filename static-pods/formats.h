// The forms that Kubernetes demands of names, addresses and paths.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace minion::static_pods {

// What is wrong with `text` as a "label", "subdomain", "qualifiedName" or another format of the
// table in formats.cpp, if anything.
std::optional<std::string> format_error(std::string_view format, std::string_view text);

}  // namespace minion::static_pods
