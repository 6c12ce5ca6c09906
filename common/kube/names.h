// The forms that the API server demands of names.
#pragma once

#include <string_view>

namespace minion::kube {

bool is_label(std::string_view text);  // One part of a DNS name.
bool is_subdomain(std::string_view text);
bool is_search_domain(std::string_view text);
bool is_sysctl_name(std::string_view text);
bool is_qualified_name(std::string_view text);  // The key of a label or an annotation.
bool is_label_value(std::string_view text);     // It is also the form of a key after its slash.
bool is_port_name(std::string_view text);
bool is_env_name(std::string_view text);
bool is_header_name(std::string_view text);

}  // namespace minion::kube
