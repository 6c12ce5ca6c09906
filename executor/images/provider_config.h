// The kubelet's CredentialProviderConfig: which programs give logins for which images.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/time.h"
#include "common/base/yaml.h"

namespace minion::executor::images {

// For a provider that is given a token of the pod's service account.
struct TokenAttributes {
  std::string audience;
  bool caches_by_token = false;  // Otherwise an answer serves every pod of the service account.
  bool requires_account = false;
  std::vector<std::string> required_annotations;
  std::vector<std::string> optional_annotations;

  bool operator==(const TokenAttributes&) const = default;
};

struct ProviderConfig {
  std::string name;
  std::vector<std::string> match_images;
  Duration default_cache_duration{};
  std::string api_version;
  std::vector<std::string> args;
  std::vector<std::string> variables;  // Each is "NAME=VALUE".
  std::optional<TokenAttributes> token;

  bool operator==(const ProviderConfig&) const = default;
};

// No I/O. Errors begin with "line N: ", and quote no argument and no variable's value.
Result<std::vector<ProviderConfig>> decode_provider_config(const YamlDocument& document);

// Reads a file, or the .json, .yaml and .yml files of a directory in the order of their names, and
// checks that each provider's program is in `bin_dir`. An empty path gives no providers.
Result<std::vector<ProviderConfig>> read_provider_config(const std::string& path,
                                                         const std::string& bin_dir);

}  // namespace minion::executor::images
