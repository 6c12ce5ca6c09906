// A runtime's store of images.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/task.h"
#include "common/base/units.h"
#include "executor/runtime/registry_credentials.h"

namespace minion::executor {

struct Image {
  std::string id;
  std::string user;    // "", "1000", "nobody:nogroup"
  std::string digest;  // "REPOSITORY@sha256:...", if it came from a registry.
  Bytes size;
};

struct StoredImage {
  std::string id;
  std::vector<std::string> names;  // Its tags, and then each "REPOSITORY@sha256:...".
};

// The code of a pull's Error if the runtime has given the pull up. After any other failure it may
// still finish it.
enum class PullError { kRefused };

class Images {
 public:
  virtual ~Images() = default;

  // Returns nothing for an image that is not here. It may fail with kInvalidImageName.
  virtual Task<Result<std::optional<Image>>> find(std::string name) = 0;
  // No error quotes the credential. Cancelling the task need not stop the pull at once.
  virtual Task<Result<>> pull(std::string name, RegistryCredential credential) = 0;

  // These two cover the whole store, whoever made an image or a container.
  virtual Task<Result<std::vector<StoredImage>>> list() = 0;
  // Those that a container has, running or not, or that another image was built on.
  virtual Task<Result<std::set<std::string>>> ids_in_use() = 0;
  // Takes away those names. The image goes with them, unless it has gained another meanwhile.
  virtual Task<Result<>> remove(StoredImage image) = 0;
};

}  // namespace minion::executor
