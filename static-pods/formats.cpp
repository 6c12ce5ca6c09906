#include "static-pods/formats.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "common/base/result.h"
#include "common/base/strings.h"
#include "common/kube/names.h"
#include "static-pods/diagnostics.h"

namespace minion::static_pods {
namespace {

using Text = std::string_view;

bool is_image(Text text) {
  return trim(text) == text;
}

bool is_ip(Text text) {
  in6_addr address{};
  const std::string whole(text);
  return inet_pton(AF_INET, whole.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, whole.c_str(), &address) == 1;
}

bool never_climbs(Text path) {
  return fmt::format("/{}/", path).find("/../") == std::string::npos;
}

bool is_relative_path(Text path) {
  return !path.starts_with('/') && never_climbs(path);
}

bool is_file_path(Text path) {
  return is_relative_path(path) && !path.starts_with("..");
}

struct Format {
  Text name;
  bool (*holds)(Text);
  Text demand;
};

constexpr std::array<Format, 14> kFormats{{
    {"label", kube::is_label,
     "must be up to 63 lower-case letters, digits and '-', with no '-' at either end"},
    {"subdomain", kube::is_subdomain,
     "must be up to 253 lower-case letters, digits, '-' and '.', with a letter or digit at either "
     "end and round each '.'"},
    {"searchDomain", kube::is_search_domain, "must be a domain name in lower case"},
    {"sysctlName", kube::is_sysctl_name, "must be a name such as net.core.somaxconn"},
    {"labelValue", kube::is_label_value,
     "must be up to 63 letters, digits, '-', '_' and '.', with a letter or digit at either end"},
    {"qualifiedName", kube::is_qualified_name,
     "must be up to 63 letters, digits, '-', '_' and '.', with a letter or digit at either end, "
     "and may follow a domain and a '/'"},
    {"portName", kube::is_port_name,
     "must be up to 15 lower-case letters and digits, one a letter, with single '-' between them"},
    {"envName", kube::is_env_name, "must be printable ASCII with no '='"},
    {"headerName", kube::is_header_name, "must be letters, digits and '-'"},
    {"image", is_image, "must have no white space at either end"},
    {"ip", is_ip, "must be an IP address"},
    {"hostPath", never_climbs, "must not contain '..'"},
    {"relativePath", is_relative_path, "must be a relative path with no '..'"},
    {"filePath", is_file_path, "must be a relative path with no '..'"},
}};

}  // namespace

std::optional<std::string> format_error(std::string_view format, std::string_view text) {
  const auto* found = std::find_if(kFormats.begin(), kFormats.end(),
                                   [&](const Format& known) { return known.name == format; });
  invariant(found != kFormats.end(), "the table of the Pod names only known formats");
  // The kernel would end a path at the NUL.
  if (text.find('\0') != Text::npos) return in_quotes(text) + " must have no NUL character";
  if (found->holds(text)) return std::nullopt;
  return fmt::format("{} {}", in_quotes(text), found->demand);
}

}  // namespace minion::static_pods
