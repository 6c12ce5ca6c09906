// Zip archives in memory, as in ExecutorInfo.data.
#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"
#include "static-pods/manifest.h"

namespace minion::static_pods {

// A zip whose bytes depend on the names and the contents alone.
Result<std::string> pack_zip(const Files& files);

// Whether the bytes begin as a zip or a gzip does. A gzip counts so that read_archive() refuses it
// by name, where it would otherwise be taken for a broken manifest.
bool is_archive(std::string_view bytes);

// The files of a zip, without those that are never manifests. A link, or a name that leads out of
// the archive's folder, fails the whole archive.
Result<Files> read_archive(std::string_view bytes);

}  // namespace minion::static_pods
