#include "executor/resources/port_keeper.h"

namespace minion::executor {

void PortKeeper::update(const std::set<int>& wanted, const Extensions& held, Random& random) {
  std::set<int> missing = wanted;
  surplus_.clear();
  for (const contract::Extension& extension : held) {
    if (missing.erase(extension.port) == 0) surplus_.push_back(extension);
  }
  std::erase_if(tokens_, [&](const auto& entry) { return !missing.contains(entry.first); });
  for (const int port : missing) {
    if (!tokens_.contains(port)) tokens_[port] = contract::new_extension_token(random);
  }
}

std::vector<contract::ExtensionRequest> PortKeeper::requests() const {
  std::vector<contract::ExtensionRequest> all;
  all.reserve(tokens_.size());
  for (const auto& [port, token] : tokens_) all.push_back({{.token = token, .port = port}});
  return all;
}

}  // namespace minion::executor
