// What a Service's routes take of memory, in the proxy and in the kernel, and how to make them fit.
#pragma once

#include "common/base/units.h"
#include "proxy/plan.h"

namespace minion::proxy {

// Services that cost this much or less have half of the memory to themselves, so that none of them
// ever gives way to a larger one.
constexpr Bytes kSmallService = kibibytes(64);
// Enough for one address with a few backends.
constexpr Bytes kLeastForAService = kibibytes(16);

// Sets `address_list` in the routes that have the same long list of addresses.
void share_address_lists(const Service& service, Plan& plan);

// An estimate from above, for the mode that `host` has.
Bytes cost_of(const Plan& plan, const Host& host);

// Takes backends away, and then addresses, until the plan costs no more than `limit`. It adds a
// refusal that says what is left.
void limit_cost(const Service& service, const Host& host, Bytes limit, Plan& plan);

}  // namespace minion::proxy
