#include "targets.h"

namespace minion::fuzz {

std::vector<Target> all_targets() {
  return {recordio_target(), docker_target(),     http_target(),      spdy_target(),
          channels_target(), quantities_target(), manifests_target(), checkpoints_target(),
          images_target(),   csi_target()};
}

}  // namespace minion::fuzz
