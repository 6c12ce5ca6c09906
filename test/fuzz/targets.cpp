#include "targets.h"

namespace minion::fuzz {

std::vector<Target> all_targets() {
  return {recordio_target(),   docker_target(),    http_target(),       spdy_target(),
          quantities_target(), manifests_target(), checkpoints_target()};
}

}  // namespace minion::fuzz
