// The supplementary groups that an image's /etc/group gives a user.
//
// Kubernetes always grants them, but Docker does so only when it is told no primary group. It shows
// an image's files only through a container, so one is made for the purpose and never started.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/condition.h"
#include "executor/runtime/docker/api/client.h"
#include "executor/runtime/labels.h"

namespace minion::executor::docker {

// The name of that container, which belongs to no pod. No Kubernetes container can have it.
constexpr std::string_view kImageReaderName = "IMAGE";

using GroupIds = std::vector<std::int64_t>;

// `user` is a name or a number. The others are the texts of /etc/passwd and /etc/group.
Result<GroupIds> groups_of_user(std::string_view user, std::string_view passwd,
                                std::string_view group);

class ImageGroups {
 public:
  ImageGroups(api::Client& docker, const Owner& owner) : docker_(docker), owner_(owner) {}

  // Those that Docker would leave out for `user`, which is as user_of() gives it.
  Task<Result<GroupIds>> find(std::string image_id, std::string user);

  // Removes the containers that an earlier executor was reading when it was killed. It must not
  // overlap find().
  Task<Result<>> remove_leftovers();

 private:
  // All callers with the same question share one, which finishes even if they are all cancelled.
  struct Lookup {
    std::optional<Result<GroupIds>> groups;
    Condition finished;
    Job job;
  };

  Task<> look_up(Lookup& lookup, std::string image_id, std::string user);
  Task<Result<GroupIds>> read_groups(std::string container, std::string user);
  Task<Result<std::string>> read_text(std::string container, std::string path);

  api::Client& docker_;
  const Owner& owner_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Lookup>> lookups_;
};

}  // namespace minion::executor::docker
