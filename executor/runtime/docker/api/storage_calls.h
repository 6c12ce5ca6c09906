// The calls of the Docker Engine API that concern its use of the disk.
#pragma once

#include <set>

#include "executor/runtime/docker/api/client.h"

namespace minion::executor::docker::api {

struct ImageSummary {
  std::string id;
  std::string parent;              // Set only for an image that was built on this host.
  std::vector<std::string> names;  // Its tags, and then its digests.
};

// Errors are as the Client's, which must outlive this and its tasks.
class StorageCalls {
 public:
  explicit StorageCalls(Client& client) : client_(client) {}

  Task<Result<std::vector<ImageSummary>>> list_images();
  Task<Result<std::set<std::string>>> images_of_containers();
  // It succeeds if the name is unknown, and refuses the last name of an image that is in use.
  Task<Result<>> remove_image(std::string name);

  Task<Result<Bytes>> size_of_writable_layer(std::string container);
  Task<Result<Bytes>> size_of_images();

 private:
  Client& client_;
};

}  // namespace minion::executor::docker::api
