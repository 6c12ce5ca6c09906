// Finds, pulls and removes images in Docker.
#pragma once

#include "executor/runtime/docker/api/storage_calls.h"
#include "executor/runtime/images.h"

namespace minion::executor::docker {

class DockerImages final : public Images {
 public:
  explicit DockerImages(api::Client& client) : client_(client) {}

  Task<Result<std::optional<Image>>> find(std::string name) override;
  Task<Result<>> pull(std::string name, RegistryCredential credential) override;

  Task<Result<std::vector<StoredImage>>> list() override;
  Task<Result<std::set<std::string>>> ids_in_use() override;
  Task<Result<>> remove(StoredImage image) override;

 private:
  api::Client& client_;
  api::StorageCalls calls_{client_};
};

}  // namespace minion::executor::docker
