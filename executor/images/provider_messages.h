// What a credential provider reads and prints. No I/O.
#pragma once

#include "executor/images/provider_config.h"
#include "executor/runtime/registry_credentials.h"

namespace minion::executor::images {

struct ProviderRequest {
  std::string repository;  // The image's whole name, without a tag or a digest.
  std::string token;
  StringMap annotations;
};

std::string encode_provider_request(const ProviderConfig& provider, const ProviderRequest& request);

// Which images an answer is good for.
enum class CacheScope { kImage, kRegistry, kGlobal };

struct ProviderResponse {
  std::vector<RegistryCredential> credentials;
  CacheScope scope = CacheScope::kImage;
  Duration cache_duration{};
};

// No error quotes any of the text.
Result<ProviderResponse> decode_provider_response(const ProviderConfig& provider,
                                                  std::string_view text);

}  // namespace minion::executor::images
