// The steps of one CSI volume:
//
//   in use -> attached -> staged -> published for each pod,    and back in reverse
#pragma once

#include "executor/volumes/csi/registry.h"
#include "executor/volumes/manager/mounter.h"

namespace minion::executor::csi {

// The arguments must outlive it. There is no registry if the directory could not be opened.
std::unique_ptr<Mounter> make_mounter(const MountContext& context, const KubeletDir& directory,
                                      const std::optional<Registry>& registry);

}  // namespace minion::executor::csi
