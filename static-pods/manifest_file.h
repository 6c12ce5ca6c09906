#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "static-pods/manifest.h"

namespace minion::static_pods {

struct ManifestFile {
  std::vector<Manifest> manifests;
  std::vector<Problem> problems;
  // False if it has an error, or no document at all. Then it has a problem, and no manifests.
  bool usable = false;
};

ManifestFile read_manifest_file(const std::string& name, std::string_view bytes);

}  // namespace minion::static_pods
