// What one source of static pods may hold. The executor reads them inside its 64 MiB, which it
// shares with everything else that it does. common/base/yaml.h gives the limits of one file.
#pragma once

#include <cstddef>

#include "common/base/units.h"

namespace minion::static_pods {

constexpr Bytes kMaxFileSize = mebibytes(1);
constexpr Bytes kMaxSourceSize = mebibytes(4);  // All files together, packed or unpacked.
constexpr std::size_t kMaxFiles = 1000;
constexpr std::size_t kMaxEntries = 4 * kMaxFiles;  // With folders and the files that are ignored.
constexpr std::size_t kMaxPathDepth = 16;
constexpr std::size_t kMaxPods = 1000;
constexpr std::size_t kMaxValues = 100'000;  // In all pods together, with aliases expanded.
constexpr std::size_t kMaxProblemsPerFile = 10;

}  // namespace minion::static_pods
