// Which node this is.
#pragma once

#include "common/base/host.h"
#include "proxy/plan.h"

namespace minion::proxy {

// Fills in the host's name and address, as far as they are known yet.
Result<> find_node(const NodeOptions& options, Host& host);

}  // namespace minion::proxy
