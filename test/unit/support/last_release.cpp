#include "support/last_release.h"

#include <filesystem>

#include "common/base/files.h"

namespace minion::test::released {
namespace {

std::string path_of(std::string_view name) {
  return fmt::format("{}/{}", MINION_LAST_RELEASE_DIR, name);
}

}  // namespace

std::string sandbox() {
  return fmt::format("/var/lib/mesos/slaves/{}/frameworks/{}/executors/{}/runs/{}", kAgent,
                     kFramework, kExecutor, kInstance);
}

std::string text(std::string_view name) {
  return read_file(path_of(name)).value();
}

Json json(std::string_view name) {
  return Json::parse(text(name)).value();
}

Copy::Copy(std::string_view folder) {
  std::filesystem::copy(path_of(folder), path(), std::filesystem::copy_options::recursive);
}

}  // namespace minion::test::released
