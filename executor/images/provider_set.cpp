#include "executor/images/provider_set.h"

#include <algorithm>

#include "common/base/background.h"
#include "executor/images/credential_provider.h"
#include "executor/pods/node_context.h"

namespace minion::executor::images {

Task<Result<>> ProviderSet::refresh(const NodeContext& node) {
  const std::string& path = node.options.credential_provider_config;
  const std::string& bin_dir = node.options.credential_provider_bin_dir;
  if (path.empty()) co_return Result<>();
  auto reading = compute_in_background<std::vector<ProviderConfig>>(
      node.loop, [path, bin_dir] { return read_provider_config(path, bin_dir); });
  const auto configs = co_await reading;
  if (!configs) co_return fail(configs.error());
  Providers current;
  for (const ProviderConfig& config : *configs) {
    const auto same = std::ranges::find(providers_, config, &CredentialProvider::config);
    current.push_back(same != providers_.end() ? *same
                                               : std::make_shared<CredentialProvider>(
                                                     node.loop, node.api, config, bin_dir));
  }
  providers_ = std::move(current);
  co_return Result<>();
}

ProviderSet::Providers ProviderSet::serving(std::string_view repository) const {
  Providers matching = providers_;
  std::erase_if(matching, [&](const auto& provider) { return !provider->serves(repository); });
  return matching;
}

}  // namespace minion::executor::images
