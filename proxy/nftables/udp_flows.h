// UDP has no end to a connection: the kernel sends a flow where it first went for as long as the
// client keeps sending. So flows have to be forgotten when their backend goes, or a Service comes.
#pragma once

#include <functional>

#include "proxy/route.h"

namespace minion::proxy {

struct UdpFlow {
  Frontend frontend;  // What the client dialled.
  Address backend;    // Where the flow goes.
  bool translated_by_us = false;
};

// Whether changing a route so can leave flows that go to the wrong place.
bool may_strand_flows(const Route* before, const Route* after);

// `route` is that of the flow's frontend, or null.
bool is_stranded(const UdpFlow& flow, const Route* route);

Result<> forget_udp_flows(const std::function<bool(const UdpFlow&)>& should_forget);

}  // namespace minion::proxy
