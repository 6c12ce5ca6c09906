// Keeps the policies' table in the kernel. It stays when the process ends.
#pragma once

#include "common/net/nft.h"
#include "network/policy/scripts.h"

namespace minion::network {

// Calls must not overlap.
class PolicyKernel {
 public:
  // `on_damage` is called when another program has changed the table.
  PolicyKernel(Loop& loop, Callback on_damage);

  // Whether the kernel has a table that this did not write, or that another program has changed.
  bool has_unknown_table() const;

  Task<Result<>> write(PolicyTable wanted);
  // Cuts a pod off in that direction until the next write().
  Task<Result<>> hold(Ipv4 pod, Direction direction);

 private:
  std::optional<PolicyTable> written_;  // Nothing if the kernel's table is unknown.
  std::string_view name_;               // Of the table in use.
  bool damaged_ = false;                // Since the last write began.
  nft::Writer writer_;
};

}  // namespace minion::network
