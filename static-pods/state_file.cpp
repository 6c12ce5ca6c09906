#include "static-pods/state_file.h"

#include <cerrno>

#include "common/base/files.h"
#include "static-pods/archive.h"
#include "static-pods/limits.h"

namespace minion::static_pods {
namespace {

constexpr int kStateVersion = 1;

std::string state_path(const std::string& root_dir) {
  return root_dir + "/static-pods.state";
}

}  // namespace

Result<> save_state(const std::string& root_dir, const std::string& source, const Files& files,
                    bool single_file) {
  // An archive's reader passes over dot files, and a single file may be one.
  const auto zip =
      pack_zip(single_file && !files.empty() ? Files{{"file", files.begin()->second}} : files);
  if (!zip) return fail(zip.error());
  const Json header =
      Json::object({{"version", kStateVersion}, {"source", source}, {"singleFile", single_file}});
  if (auto made = make_directories(root_dir); !made) return made;
  return replace_file(state_path(root_dir), header.dump() + "\n" + *zip);
}

Result<std::optional<SavedState>> load_state(const std::string& root_dir,
                                             const std::string& source) {
  const std::string path = state_path(root_dir);
  const auto bytes = read_file(path, kMaxSourceSize + kibibytes(64));
  if (!bytes && bytes.error().is_errno(ENOENT)) return std::nullopt;
  if (!bytes) return fail(bytes.error());

  const std::string_view content = *bytes;
  const auto header = Json::parse(content.substr(0, content.find('\n')));
  if (!header) return fail("{} is damaged", path);
  if ((*header)["version"].integer() != kStateVersion) {
    return fail("{} has version {}, which this release cannot read", path,
                (*header)["version"].dump());
  }
  if ((*header)["source"].text() != source) return std::nullopt;
  auto files = read_archive(content.substr(content.find('\n') + 1));
  if (!files) return fail(files.error(), "{}", path);

  SavedState state{std::move(*files), (*header)["singleFile"].boolean()};
  if (state.single_file && !state.files.empty()) {
    state.files = {{base_name(source), state.files.begin()->second}};
  }
  return state;
}

}  // namespace minion::static_pods
