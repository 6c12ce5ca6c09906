// Who a container runs as, by its image's /etc/passwd and /etc/group.
//
// Docker does not say which ids it has given a container, and it grants the image's groups if and
// only if it is told no primary group. So Minion works them out. Docker shows an image's files only
// through a container, so one is made for the purpose and never started.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/condition.h"
#include "executor/runtime/accounts.h"
#include "executor/runtime/docker/api/client.h"
#include "executor/runtime/labels.h"

namespace minion::executor::docker {

// The name of that container, which belongs to no pod. No Kubernetes container can have it.
constexpr std::string_view kImageReaderName = "IMAGE";

class ImageAccounts {
 public:
  ImageAccounts(api::Client& docker, const Owner& owner) : docker_(docker), owner_(owner) {}

  // `user` is as user_of() gives it.
  Task<Result<Account>> find(std::string image_id, std::string user);

  // Removes the containers that an earlier executor was reading when it was killed. It must not
  // overlap find().
  Task<Result<>> remove_leftovers();

 private:
  // All callers with the same question share one, which finishes even if they are all cancelled.
  struct Lookup {
    std::optional<Result<Account>> account;
    Condition finished;
    Job job;
  };

  Task<> look_up(Lookup& lookup, std::string image_id, std::string user);
  Task<Result<Account>> read_account(std::string container, std::string user);
  Task<Result<std::string>> read_text(std::string container, std::string path);

  api::Client& docker_;
  const Owner& owner_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Lookup>> lookups_;
};

}  // namespace minion::executor::docker
