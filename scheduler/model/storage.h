#pragma once

#include <map>
#include <memory>

#include "common/kube/claims.h"

namespace minion::scheduler {

using ClaimPointer = std::shared_ptr<const kube::VolumeClaim>;
using VolumePointer = std::shared_ptr<const kube::PersistentVolume>;

// The cluster's claims and persistent volumes, each by its key.
struct Storage {
  std::map<std::string, ClaimPointer> claims;
  std::map<std::string, VolumePointer> volumes;
};

}  // namespace minion::scheduler
