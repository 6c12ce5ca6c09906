// The node's part in growing a volume, as the claim's status records it. No I/O.
//
//   the resizer grows the disk -> NodeResizePending -> NodeResizeInProgress -> the new capacity
#pragma once

#include "common/base/json.h"
#include "common/base/time.h"
#include "common/base/units.h"

namespace minion::executor::csi {

enum class Expansion {
  kNone,
  kPending,    // The claim waits for a node to expand the volume, and to report that.
  kElsewhere,  // Another node has done so for a shared volume, which this one must expand too.
};

// `known_size` is the largest that this node has seen the volume at.
Expansion expansion_of(JsonView claim, Bytes known_size);

// Each gives a merge patch for the claim's status, which fails if the claim has changed. The first
// is null if there is nothing to write.
Json expansion_begun(JsonView claim);
Json expansion_finished(JsonView claim, Bytes size);
// `cause` is from the driver. After some, no node tries again until the claim is changed.
Json expansion_failed(JsonView claim, const Error& cause, WallTime now);

}  // namespace minion::executor::csi
