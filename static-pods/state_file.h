// ROOT/static-pods.state: a source's last good files. It is a line of JSON and then a zip.
#pragma once

#include <optional>
#include <string>

#include "common/base/result.h"
#include "static-pods/manifest.h"

namespace minion::static_pods {

struct SavedState {
  Files files;
  bool single_file = false;
};

Result<> save_state(const std::string& root_dir, const std::string& source, const Files& files,
                    bool single_file);

// Gives nothing if there is no such file, or if it is of another source.
Result<std::optional<SavedState>> load_state(const std::string& root_dir,
                                             const std::string& source);

}  // namespace minion::static_pods
