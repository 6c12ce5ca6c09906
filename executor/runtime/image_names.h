// What an image's name says about its registry. No I/O.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace minion::executor {

struct RegistryPath {
  std::string host;
  std::string port;  // With its colon, or empty.
  std::string path;
};

// Takes "HOST:PORT/PATH".
RegistryPath parse_registry_path(std::string_view text);

// Fills in what every runtime assumes: "nginx:1" is "library/nginx:1" on docker.io.
RegistryPath registry_path_of_image(std::string_view image);

// "nginx:1" gives "docker.io/library/nginx".
std::string full_repository(std::string_view image);

// "docker.io/library/nginx@sha256:...", chosen from the image's `digests`, or nothing for one that
// came from no registry.
std::string registry_digest(std::string_view image, const std::vector<std::string>& digests);

}  // namespace minion::executor
