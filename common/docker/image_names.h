// What an image's name says about its registry. No I/O.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace minion::docker {

struct RegistryPlace {
  std::string host;
  std::string port;  // With its colon, or empty.
  std::string path;
};

// Takes "HOST:PORT/PATH".
RegistryPlace parse_place(std::string_view text);

// Fills in what Docker assumes: "nginx:1" is "library/nginx:1" on docker.io.
RegistryPlace place_of_image(std::string_view image);

// "docker.io/library/nginx@sha256:...", chosen from the image's `digests`, or nothing for one that
// came from no registry.
std::string registry_digest(std::string_view image, const std::vector<std::string>& digests);

}  // namespace minion::docker
