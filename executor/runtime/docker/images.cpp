#include "executor/runtime/docker/images.h"

#include "executor/runtime/image_names.h"
#include "executor/runtime/types.h"

namespace minion::executor::docker {

Task<Result<std::optional<Image>>> DockerImages::find(std::string name) {
  auto found = co_await client_.find_image(name);
  if (!found && found.error().is(api::Refusal::kBadRequest)) {
    found.error().code = code_of(RuntimeError::kInvalidImageName);
  }
  if (!found) co_return fail(found.error());
  if (!*found) co_return std::nullopt;
  const api::Image& image = **found;
  co_return Image{image.id, image.user, registry_digest(name, image.digests), image.size};
}

Task<Result<>> DockerImages::pull(std::string name, RegistryCredential credential) {
  auto pulled = co_await client_.pull_image(std::move(name), std::move(credential));
  if (!pulled && pulled.error().as<api::Refusal>()) {
    pulled.error().code = code_of(PullError::kRefused);
  }
  co_return pulled;
}

Task<Result<std::vector<StoredImage>>> DockerImages::list() {
  const auto listed = co_await calls_.list_images();
  if (!listed) co_return fail(listed.error());
  std::vector<StoredImage> images;
  for (const api::ImageSummary& each : *listed) images.push_back({each.id, each.names});
  co_return images;
}

Task<Result<std::set<std::string>>> DockerImages::ids_in_use() {
  const auto listed = co_await calls_.list_images();
  if (!listed) co_return fail(listed.error());
  auto used = co_await calls_.images_of_containers();
  if (!used) co_return used;
  for (const api::ImageSummary& each : *listed) used->insert(each.parent);
  co_return used;
}

// Removing by id would also take a tag that somebody has just given the image.
Task<Result<>> DockerImages::remove(StoredImage image) {
  if (image.names.empty()) image.names.push_back(image.id);
  for (const std::string& name : image.names) {
    // A pull may have moved the tag to a newer image.
    const auto found = co_await client_.find_image(name);
    if (!found) co_return fail(found.error());
    if (!*found || (*found)->id != image.id) continue;
    const auto removed = co_await calls_.remove_image(name);
    if (!removed) co_return removed;
  }
  co_return Result<>();
}

}  // namespace minion::executor::docker
