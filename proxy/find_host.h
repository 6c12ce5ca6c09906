// Which node this is.
#pragma once

#include "common/base/host.h"
#include "proxy/plan.h"
#include "proxy/proxy.h"

namespace minion::proxy {

// Fills in the host's name, address and Mesos's ports, as far as they are known yet.
Result<> find_node(const Options& options, Host& host);

}  // namespace minion::proxy
