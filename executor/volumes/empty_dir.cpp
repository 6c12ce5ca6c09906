#include "executor/volumes/empty_dir.h"

#include <algorithm>
#include <cstdio>

#include "executor/volumes/volume_tree.h"

namespace minion::executor {

Result<> make_empty_dir(const std::string& path, std::optional<std::int64_t> group) {
  if (path_exists(path)) return {};
  // It gets its name last, so that one that exists is complete.
  const std::string draft = path + ".new";
  Result<> done = remove_tree(draft).and_then([&] { return make_directories(draft, 0777); });
  if (done && group) done = give_to_group(draft, *group, 0660);
  if (done && ::rename(draft.c_str(), path.c_str()) != 0) done = fail_errno("cannot make {}", path);
  return done;
}

Bytes tmpfs_size(const PodContext& context, const kube::EmptyDirVolume& volume) {
  const Bytes most = context.node_capacity.memory;
  return std::min(
      contract::memory_volume_size(context.pod->spec, volume, context.defaults).value_or(most),
      most);
}

}  // namespace minion::executor
