// Which node this is.
#pragma once

#include "common/base/node_options.h"
#include "proxy/plan.h"

namespace minion::proxy {

std::string own_host_name(const NodeOptions& options);

// Fills in the host's name and address, as far as they are known yet.
Result<> find_node(const NodeOptions& options, Host& host);

}  // namespace minion::proxy
