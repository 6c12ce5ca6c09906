// A UDP flow never closes: conntrack sends it to its first backend for as long as the client keeps
// sending. So its entry is stale, and must be deleted, when that backend goes or a Service appears
// at its address.
#pragma once

#include <functional>

#include "proxy/route.h"

namespace minion::proxy {

struct UdpFlow {
  Frontend frontend;  // What the client dialled.
  Address backend;    // Where the flow goes.
  bool translated_by_us = false;
};

// Whether this change of a route can leave flows that go to the wrong place.
bool may_leave_stale_flows(const ServiceRoute* before, const ServiceRoute* after);

// `route` is that of the flow's frontend, or null.
bool is_stale(const UdpFlow& flow, const ServiceRoute* route);

Result<> delete_udp_flows(const std::function<bool(const UdpFlow&)>& should_delete);

}  // namespace minion::proxy
