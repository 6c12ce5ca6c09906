// Finds and pulls images in Docker.
#pragma once

#include "executor/runtime/docker/api/client.h"
#include "executor/runtime/images.h"

namespace minion::executor::docker {

class DockerImages final : public Images {
 public:
  explicit DockerImages(api::Client& client) : client_(client) {}

  Task<Result<std::optional<Image>>> find(std::string name) override;
  Task<Result<>> pull(std::string name, RegistryCredential credential) override {
    return client_.pull_image(std::move(name), std::move(credential));
  }

 private:
  api::Client& client_;
};

}  // namespace minion::executor::docker
