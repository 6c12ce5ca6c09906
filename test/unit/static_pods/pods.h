// Manifests to test with, and short forms of what is read from them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/strings.h"
#include "static-pods/manifest.h"
#include "support/results.h"

namespace minion::static_pods {

using test::contains;
using test::failed_with;
using test::succeeded;

// Eight lines. What is added to it may continue the container, the spec or the file.
inline std::string pod_yaml(std::string_view name, std::string_view image = "v1") {
  return fmt::format(R"(apiVersion: v1
kind: Pod
metadata:
  name: {}
spec:
  containers:
  - name: main
    image: {}
)",
                     name, image);
}

// "web=v1 db=v2": each pod's name and first image.
inline std::string pods_of(const std::vector<Manifest>& manifests) {
  std::vector<std::string> words;
  for (const Manifest& manifest : manifests) {
    words.push_back(fmt::format("{}={}", manifest.json["metadata"]["name"].text(),
                                manifest.pod().spec.containers.at(0).image));
  }
  return join(words, " ");
}

inline std::string lines_of(const std::vector<Problem>& problems) {
  std::vector<std::string> lines;
  for (const Problem& problem : problems) {
    lines.push_back((problem.is_error() ? "error: " : "warning: ") + problem.str());
  }
  return join(lines, "\n");
}

inline ManifestSet read_one(std::string bytes) {
  return read_manifests({{"web.yaml", std::move(bytes)}});
}

}  // namespace minion::static_pods
