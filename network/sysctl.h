#pragma once

#include <string>

#include "common/base/result.h"

namespace minion::network {

// `path` is beneath /proc/sys/net, as in "ipv4/ip_forward". It writes only a value that differs.
Result<> set_net_sysctl(const std::string& path, std::string_view value);

}  // namespace minion::network
