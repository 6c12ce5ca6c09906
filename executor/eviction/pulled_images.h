// The images that the minions of this host have pulled, which are the only ones that they remove.
// Each has a file in HOST/images/, whose time of modification is that of the image's last use.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/base/time.h"
#include "executor/runtime/images.h"

namespace minion::executor::eviction {

struct PulledImage {
  std::string id;
  std::set<std::string> names;  // Those under which it was pulled, as full_image_name() gives them.
  WallTime pulled;
  WallTime last_used;
};

// "nginx" gives "docker.io/library/nginx:latest". With a digest, it gives the repository alone.
std::string full_image_name(std::string_view name);

// Those that may be removed, least recently used first. No I/O. An image stays if a container uses
// it, if a pod names it (`wanted`), if it was pulled after `pulled_before`, or if it
// has a name that Minion did not give it.
std::vector<StoredImage> removable_images(const std::vector<StoredImage>& stored,
                                          std::vector<PulledImage> pulled,
                                          const std::set<std::string>& in_use,
                                          const std::set<std::string>& wanted,
                                          WallTime pulled_before);

class PulledImages {
 public:
  explicit PulledImages(const std::string& host_dir) : directory_(host_dir + "/images") {}

  // An image that was there before the pull gains the name only if it is Minion's already.
  Result<> note_pull(const std::string& id, std::string_view name, bool was_there,
                     WallTime now) const;
  void note_use(const std::string& id, WallTime now) const;
  void forget(const std::string& id) const;

  std::vector<PulledImage> read_all() const;

 private:
  std::string path_of(const std::string& id) const;

  std::string directory_;
};

}  // namespace minion::executor::eviction
