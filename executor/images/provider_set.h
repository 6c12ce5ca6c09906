// The credential providers that the node's configuration names at present.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/task.h"

namespace minion::executor {
struct NodeContext;
}  // namespace minion::executor

namespace minion::executor::images {

class CredentialProvider;

class ProviderSet {
 public:
  using Providers = std::vector<std::shared_ptr<CredentialProvider>>;

  // Reads the configuration again. A provider whose entry is as before keeps its cached answers,
  // and after a failure all providers stay as they were.
  Task<Result<>> refresh(const NodeContext& node);

  // In the configuration's order.
  Providers serving(std::string_view repository) const;

 private:
  Providers providers_;
};

}  // namespace minion::executor::images
