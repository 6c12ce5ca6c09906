#include "executor/runtime/docker/pause_image.h"

#include <archive.h>
#include <archive_entry.h>

#include "common/base/encoding.h"
#include "executor/runtime/pause_program.h"

namespace minion::executor::docker {
namespace {

std::string pause_archive() {
  const std::string_view program = pause_program();
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_set_pathname(entry.get(), std::string(kPausePath.substr(1)).c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0555);
  archive_entry_set_size(entry.get(), std::ssize(program));

  // There is room for a header, an end mark, and padding to a whole block of 10 KiB.
  std::string bytes(program.size() + 16384, '\0');
  std::size_t used = 0;
  const std::unique_ptr<archive, int (*)(archive*)> tar(archive_write_new(), archive_write_free);
  invariant(
      archive_write_set_format_ustar(tar.get()) == ARCHIVE_OK &&
          archive_write_open_memory(tar.get(), bytes.data(), bytes.size(), &used) == ARCHIVE_OK &&
          archive_write_header(tar.get(), entry.get()) == ARCHIVE_OK &&
          archive_write_data(tar.get(), program.data(), program.size()) == std::ssize(program) &&
          archive_write_close(tar.get()) == ARCHIVE_OK,
      "one file can be archived in memory");
  bytes.resize(used);
  return bytes;
}

}  // namespace

const std::string& pause_image_name() {
  static const std::string name =
      "localhost/minion-pause:" + sha256_hex(pause_program()).substr(0, 12);
  return name;
}

Task<Result<>> PauseImage::provide() {
  // Every import makes another image, and all but the last would be left without a name.
  const auto permit = co_await one_call_.acquire();

  const auto found = co_await docker_.find_image(pause_image_name());
  if (!found) co_return fail(found.error(), "looking for the image {}", pause_image_name());
  if (*found) co_return Result<>();
  const auto made = co_await docker_.import_image(pause_image_name(), pause_archive());
  if (!made) co_return fail(made.error(), "making the image {}", pause_image_name());
  co_return made;
}

}  // namespace minion::executor::docker
