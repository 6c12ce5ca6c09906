// A runtime's store of images.
#pragma once

#include <optional>
#include <string>

#include "common/base/task.h"
#include "executor/runtime/registry_credentials.h"

namespace minion::executor {

struct Image {
  std::string id;
  std::string user;    // "", "1000", "nobody:nogroup"
  std::string digest;  // "REPOSITORY@sha256:...", if it came from a registry.
};

class Images {
 public:
  virtual ~Images() = default;

  // Returns nothing for an image that is not here. It may fail with kInvalidImageName.
  virtual Task<Result<std::optional<Image>>> find(std::string name) = 0;
  // No error quotes the credential.
  virtual Task<Result<>> pull(std::string name, RegistryCredential credential) = 0;
};

}  // namespace minion::executor
