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
  co_return Image{image.id, image.user, registry_digest(name, image.digests)};
}

}  // namespace minion::executor::docker
