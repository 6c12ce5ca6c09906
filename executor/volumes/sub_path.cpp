#include "executor/volumes/sub_path.h"

#include <algorithm>

#include "common/base/paths.h"
#include "common/base/strings.h"
#include "executor/pods/config/environment.h"

namespace minion::executor {

Result<std::string> sub_path_of(const kube::VolumeMount& mount, const StringMap& variables) {
  std::string path = mount.sub_path;
  if (mount.expand_sub_path) {
    for (auto at = path.find('$'); at < path.size(); at = path.find('$', at + 2)) {
      if (path[at + 1] != '(') continue;
      const auto end = path.find(')', at);
      if (end == std::string::npos) break;
      const std::string name = path.substr(at + 2, end - at - 2);
      const auto value = variables.find(name);
      if (value == variables.end() || value->second.empty()) {
        return fail("missing value for {}", printable(name));
      }
    }
    path = expand_variables(path, variables);
  }
  const std::vector<std::string> names = split(path, '/');
  if (path.starts_with('/') || std::count(names.begin(), names.end(), "..") > 0 ||
      path.find('\0') != std::string::npos) {
    return fail("\"{}\" must be a relative path without \"..\"", printable(path));
  }
  return clean_path(path);
}

}  // namespace minion::executor
