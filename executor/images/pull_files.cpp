#include "executor/images/pull_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "common/base/encoding.h"
#include "executor/images/file_times.h"

namespace minion::executor::images {
namespace {

bool is_absent(const Error& error) {
  return error.is_errno(ENOENT) || error.is_errno(ENOTDIR);
}

Result<std::vector<std::string>> paths_within(const std::string& directory) {
  auto names = list_directory(directory);
  if (!names && is_absent(names.error())) return {};
  if (!names) return names;
  for (std::string& name : *names) name.insert(0, directory + "/");
  return names;
}

Result<> flush_to_disk(const std::string& path) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return fail(file.error());
  if (::fsync(file->get()) != 0) return fail_errno("cannot write {}", path);
  return {};
}

Result<> flush_with_directory(const std::string& path) {
  return flush_to_disk(path).and_then([&] { return flush_to_disk(parent_path(path)); });
}

Result<Fd> lock_pull_records(const std::string& directory) {
  auto lock = make_directories(directory, 0700).and_then([&] {
    return open_file(directory, O_RDONLY | O_DIRECTORY);
  });
  if (lock && ::flock(lock->get(), LOCK_EX) != 0) return fail_errno("cannot lock {}", directory);
  return lock;
}

// Gives nothing for a file that is gone, and null for one that is not JSON.
Result<std::optional<Json>> read_pull_file(const std::string& path) {
  const auto text = read_file(path);
  if (text) return Json::parse(*text).value_or(Json());
  if (is_absent(text.error())) return std::nullopt;
  return fail(text.error());
}

}  // namespace

std::string PullFiles::record_path(const std::string& image_id) const {
  return fmt::format("{}/{:.32}.json", records_, sha256_hex(image_id));
}

Result<std::optional<ImageAccess>> PullFiles::read_record(const std::string& image_id) const {
  const auto json = read_pull_file(record_path(image_id));
  if (!json) return fail(json.error());
  if (!*json) return std::nullopt;
  return ImageAccess::decode(**json).value_or(ImageAccess(image_id));
}

Result<> PullFiles::update_record(ImageAccess fresh,
                                  const std::function<void(ImageAccess&)>& change,
                                  WallTime now) const {
  const auto lock = lock_pull_records(records_);
  if (!lock) return fail(lock.error());
  const std::string path = record_path(fresh.image_id());
  const auto stored = read_record(fresh.image_id());
  if (!stored) return fail(stored.error());
  ImageAccess access = stored->value_or(std::move(fresh));
  change(access);
  Result<> saved;
  if (access != *stored) {
    saved = replace_file(path, access.encode().dump()).and_then([&] {
      return flush_with_directory(path);
    });
  }
  set_modified_time(path, now);
  return saved;
}

Result<> PullFiles::keep_records_of(const std::vector<StoredImage>& images, WallTime listed) const {
  const auto lock = lock_pull_records(records_);
  if (!lock) return fail(lock.error());
  const auto paths = paths_within(records_);
  if (!paths) return fail(paths.error());
  std::set<std::string> kept;
  for (const StoredImage& image : images) kept.insert(record_path(image.id));
  // A pull may bring back an image that has gone since it began, and its intent does not cover
  // that.
  const auto intents = read_intents();
  if (!intents) return fail(intents.error());
  std::set<std::string> ids;
  for (const PullIntent& each : *intents)
    ids.insert(each.ids_before.begin(), each.ids_before.end());
  for (const std::string& id : ids) kept.insert(record_path(id));
  for (const std::string& path : *paths) {
    if (!kept.contains(path) && modified_time(path) < listed) ::unlink(path.c_str());
  }
  return {};
}

bool PullFiles::is_empty() const {
  return !may_have_intents() && paths_within(records_).value_or(std::vector<std::string>()).empty();
}

// A file that is read half written does no harm, since its pull has not begun.
Result<HeldIntent> PullFiles::write_intent(PullIntent intent, WallTime now) const {
  if (auto made = make_directories(intents_, 0700); !made) return fail(made.error());
  HeldIntent held{std::move(intent), intents_ + "/XXXXXX"};
  held.lock = Fd(::mkostemp(held.path.data(), O_CLOEXEC));
  if (!held.lock) return fail_errno("cannot make a file in {}", intents_);
  Result<> written = write_all(held.lock.get(), held.intent.encode().dump());
  if (written && ::flock(held.lock.get(), LOCK_EX) != 0) written = fail_errno("cannot lock it");
  set_modified_time(held.path, now);
  if (written) written = flush_with_directory(held.path);
  if (written) return held;
  ::unlink(held.path.c_str());
  return fail(written.error(), "writing {}", held.path);
}

Result<std::vector<PullIntent>> PullFiles::read_intents() const {
  const auto paths = paths_within(intents_);
  if (!paths) return fail(paths.error());
  std::vector<PullIntent> intents;
  for (const std::string& path : *paths) {
    const auto json = read_pull_file(path);
    if (!json) return fail(json.error());
    if (auto intent = PullIntent::decode(json->value_or(Json()))) intents.push_back(*intent);
  }
  return intents;
}

bool PullFiles::may_have_intents() const {
  const auto paths = paths_within(intents_);
  return !paths || !paths->empty();
}

Result<std::vector<HeldIntent>> PullFiles::find_abandoned_intents(WallTime idle_since,
                                                                  WallTime now) const {
  const auto paths = paths_within(intents_);
  if (!paths) return fail(paths.error());
  std::vector<HeldIntent> abandoned;
  for (const std::string& path : *paths) {
    const auto file = open_file(path, O_RDONLY);
    if (!file) continue;
    if (::flock(file->get(), LOCK_EX | LOCK_NB) != 0) set_modified_time(path, now);
    if (modified_time(path) >= idle_since) continue;
    const auto json = read_pull_file(path);
    if (!json) return fail(json.error());
    if (auto intent = PullIntent::decode(json->value_or(Json()))) {
      abandoned.push_back({std::move(*intent), path});
    } else {
      ::unlink(path.c_str());
    }
  }
  return abandoned;
}

Result<> PullFiles::settle(const HeldIntent& held, const std::vector<StoredImage>& images,
                           WallTime now) const {
  for (const StoredImage& image : images) {
    if (!held.intent.may_have_brought(image)) continue;
    auto recorded = update_record(
        ImageAccess(image.id), [](ImageAccess& /*unchanged*/) {}, now);
    if (!recorded) return recorded;
  }
  ::unlink(held.path.c_str());
  return {};
}

}  // namespace minion::executor::images
