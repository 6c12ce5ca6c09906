// Where a runtime keeps its images, and what its containers write.
#pragma once

#include <string>
#include <vector>

#include "common/base/task.h"
#include "executor/runtime/types.h"

namespace minion::executor {

// Directories of the host's. One that the runtime does not reveal is empty.
struct ContainerFiles {
  std::string writable_layer;
  std::vector<std::string> image_volumes;  // Those that it has because its image declares them.
  std::string log;
};

class Storage {
 public:
  virtual ~Storage() = default;

  // A directory on each file system that it uses, as far as they are known yet. The last holds the
  // images and the writable layers.
  virtual std::vector<std::string> directories() const = 0;
  virtual ContainerFiles files_of(const ContainerId& id) const = 0;
  // For a layer that has no directory. It may be slow.
  virtual Task<Result<Bytes>> measure_writable_layer(ContainerId id) = 0;
  // The sum of the sizes of all images, whoever pulled them.
  virtual Task<Result<Bytes>> measure_images() = 0;
};

}  // namespace minion::executor
