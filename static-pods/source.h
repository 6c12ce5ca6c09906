// Reads static pods once. A failure means that the source as a whole is unusable; what is wrong
// with a single file is among the ManifestSet's problems.
#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"
#include "static-pods/manifest.h"

namespace minion::static_pods {

// The top level of a directory, one manifest file, or a zip.
Result<ManifestSet> read_source(const std::string& path);

// The same for a file or an archive that is already in memory.
Result<ManifestSet> read_content(const std::string& name, std::string bytes);

// ExecutorInfo.data, which is a zip. No bytes give no pods.
Result<ManifestSet> read_payload(std::string_view bytes);

// Makes `directory` hold these files and nothing else, whatever it held before.
Result<> unpack(const Files& files, const std::string& directory);

}  // namespace minion::static_pods
