#include "executor/eviction/pulled_images.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "executor/images/file_times.h"
#include "executor/runtime/image_names.h"

namespace minion::executor::eviction {
namespace {

constexpr int kPulledImageVersion = 1;

std::string_view repository_of(std::string_view full_name) {
  return full_name.substr(0, full_name.find(':', full_name.rfind('/')));
}

// A pull by tag also gives the image a digest in that repository.
bool is_own_name(const PulledImage& image, std::string_view name) {
  const std::string full = full_image_name(name);
  return std::any_of(image.names.begin(), image.names.end(), [&](const std::string& own) {
    return full == own || full == repository_of(own);
  });
}

// Equal for two spellings of one tag, or of one digest.
std::string comparable_name(const std::string& name) {
  return name.find('@') != std::string::npos ? registry_digest(name, {}) : full_image_name(name);
}

std::optional<PulledImage> read_pulled_image(const std::string& path) {
  const Json json = read_file(path).and_then(Json::parse).value_or(Json());
  const std::optional<WallTime> last_used = images::modified_time(path);
  if (json["version"].integer() != kPulledImageVersion || !last_used) return std::nullopt;
  const std::vector<std::string> names = json["names"].strings();
  return PulledImage{json["id"].string(),
                     {names.begin(), names.end()},
                     parse_time(json["pulled"].text()).value_or(WallTime()),
                     *last_used};
}

}  // namespace

std::string full_image_name(std::string_view name) {
  const std::size_t digest = name.find('@');
  const RegistryPath place = registry_path_of_image(name.substr(0, digest));
  const std::string full = place.host + place.port + "/" + place.path;
  if (digest != std::string_view::npos) return std::string(repository_of(full));
  return repository_of(full) == full ? full + ":latest" : full;
}

std::vector<StoredImage> removable_images(const std::vector<StoredImage>& stored,
                                          std::vector<PulledImage> pulled,
                                          const std::set<std::string>& in_use,
                                          const std::set<std::string>& wanted,
                                          WallTime pulled_before) {
  std::stable_sort(pulled.begin(), pulled.end(),
                   [](const auto& a, const auto& b) { return a.last_used < b.last_used; });
  std::set<std::string> named;
  for (const std::string& name : wanted) named.insert(comparable_name(name));
  std::vector<StoredImage> removable;
  for (const PulledImage& record : pulled) {
    const auto image = std::find_if(stored.begin(), stored.end(),
                                    [&](const StoredImage& each) { return each.id == record.id; });
    if (image == stored.end() || in_use.contains(record.id) || record.pulled > pulled_before)
      continue;
    const auto keeps_it = [&](const std::string& name) {
      return !is_own_name(record, name) || named.contains(comparable_name(name));
    };
    if (std::none_of(image->names.begin(), image->names.end(), keeps_it))
      removable.push_back(*image);
  }
  return removable;
}

std::string PulledImages::path_of(const std::string& id) const {
  return fmt::format("{}/{:.32}.json", directory_, sha256_hex(id));
}

// Two minions may write one record at once. A name is then lost, and the image is never removed.
Result<> PulledImages::note_pull(const std::string& id, std::string_view name, bool was_there,
                                 WallTime now) const {
  std::optional<PulledImage> image = read_pulled_image(path_of(id));
  if (!image && was_there) return {};
  if (!image) image = {.id = id};
  if (!was_there) image->pulled = now;
  if (image->names.insert(full_image_name(name)).second || !was_there) {
    const Json json =
        Json::object({{"version", kPulledImageVersion},
                      {"id", id},
                      {"names", std::vector(image->names.begin(), image->names.end())},
                      {"pulled", format_time(image->pulled)}});
    auto saved = make_directories(directory_, 0700).and_then([&] {
      return replace_file(path_of(id), json.dump());
    });
    if (!saved) return saved;
  }
  note_use(id, now);
  return {};
}

void PulledImages::note_use(const std::string& id, WallTime now) const {
  images::set_modified_time(path_of(id), now);
}

void PulledImages::forget(const std::string& id) const {
  ::unlink(path_of(id).c_str());
}

std::vector<PulledImage> PulledImages::read_all() const {
  std::vector<PulledImage> images;
  for (const std::string& name : list_directory(directory_).value_or(std::vector<std::string>())) {
    if (!name.ends_with(".json")) continue;
    if (auto image = read_pulled_image(directory_ + "/" + name))
      images.push_back(std::move(*image));
  }
  return images;
}

}  // namespace minion::executor::eviction
