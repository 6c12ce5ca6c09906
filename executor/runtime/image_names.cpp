#include "executor/runtime/image_names.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::executor {
namespace {

constexpr std::string_view kDockerHub = "docker.io";

}  // namespace

RegistryPath parse_registry_path(std::string_view text) {
  const std::string_view authority = text.substr(0, text.find('/'));
  auto colon = authority.rfind(':');
  if (colon == std::string_view::npos || authority.ends_with(']')) colon = authority.size();
  RegistryPath place{to_lower(authority.substr(0, colon)), std::string(authority.substr(colon)),
                     std::string(text.substr(std::min(authority.size() + 1, text.size())))};
  if (place.host == "index.docker.io" || place.host == "registry-1.docker.io") {
    place.host = kDockerHub;
  }
  return place;
}

RegistryPath registry_path_of_image(std::string_view image) {
  const std::string_view first = image.substr(0, image.find('/'));
  const bool names_registry =
      first != image && (first == "localhost" || first != to_lower(first) ||
                         first.find_first_of(".:") != std::string_view::npos);
  RegistryPath place = names_registry
                           ? parse_registry_path(image)
                           : RegistryPath{std::string(kDockerHub), "", std::string(image)};
  if (place.host == kDockerHub && place.path.find('/') == std::string::npos) {
    place.path.insert(0, "library/");
  }
  return place;
}

std::string full_repository(std::string_view image) {
  const RegistryPath place = registry_path_of_image(image.substr(0, image.find('@')));
  return place.host + place.port + "/" + place.path.substr(0, place.path.find(':'));
}

std::string registry_digest(std::string_view image, const std::vector<std::string>& digests) {
  std::string_view chosen = image;
  if (image.find('@') == std::string_view::npos && !digests.empty()) {
    const auto own = std::find_if(digests.begin(), digests.end(), [&](const std::string& digest) {
      return full_repository(digest) == full_repository(image);
    });
    chosen = own != digests.end() ? *own : digests.front();
  }
  const std::size_t at = chosen.find('@');
  return at == std::string_view::npos ? "" : full_repository(chosen).append(chosen.substr(at));
}

}  // namespace minion::executor
