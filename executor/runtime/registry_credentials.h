// Logins to registries, as Docker's config.json and Kubernetes' pull secrets hold them. No I/O.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"

namespace minion::executor {

struct RegistryCredential {
  std::string server;  // "https://*.example.com:5000/team". Empty for no login at all.
  std::string username;
  std::string password;
  std::string identity_token;
};

// Reads {"auths": {SERVER: ...}}, or the older form that lacks "auths". No error quotes a secret.
Result<std::vector<RegistryCredential>> parse_credentials(std::string_view text);

// Whether a pattern such as "*.example.com:5000/team" covers the image.
bool matches_image(std::string_view pattern, std::string_view image);

// Those that are meant for the image, the most specific first.
std::vector<RegistryCredential> credentials_for(std::string_view image,
                                                std::vector<RegistryCredential> all);

// A runtime passes on a registry's words, which may repeat what it was sent.
std::string without_secrets(std::string message, const RegistryCredential& credential);

}  // namespace minion::executor
