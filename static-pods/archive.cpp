#include "static-pods/archive.h"

#include <array>
#include <clocale>
#include <memory>

#include <archive.h>
#include <archive_entry.h>

#include "common/base/strings.h"
#include "static-pods/diagnostics.h"
#include "static-pods/file_names.h"
#include "static-pods/limits.h"

namespace minion::static_pods {
namespace {

using Archive = std::unique_ptr<archive, int (*)(archive*)>;
using Block = std::array<char, 16384>;

constexpr std::string_view kZipStart = "PK\x03\x04";
constexpr std::string_view kEmptyZipStart = "PK\x05\x06";
constexpr std::string_view kGzipStart = "\x1F\x8B";

std::string error_of(const Archive& handle) {
  const char* text = archive_error_string(handle.get());
  return printable(trim(text != nullptr ? text : "unknown error"));
}

// libarchive converts names to and from the thread's locale. This pins it for a scope.
class LocaleScope {
 public:
  explicit LocaleScope(const char* name) : locale_(newlocale(LC_CTYPE_MASK, name, nullptr)) {
    if (locale_ != nullptr) earlier_ = uselocale(locale_);
  }
  LocaleScope(const LocaleScope&) = delete;
  ~LocaleScope() {
    if (locale_ == nullptr) return;
    uselocale(earlier_);
    freelocale(locale_);
  }

 private:
  locale_t locale_;
  locale_t earlier_ = nullptr;
};

// Files that stay within the limits, and can all be written to one directory.
class Contents {
 public:
  Result<> append(const std::string& name, std::string_view bytes) {
    std::string& content = files_[name];
    content += bytes;
    size_ += Bytes(std::ssize(bytes));
    if (files_.size() > kMaxFiles) return fail("it has more than {} files", kMaxFiles);
    if (size_ > kMaxSourceSize) return fail("it unpacks to more than {}", kMaxSourceSize);
    if (std::ssize(content) <= kMaxFileSize.count) return {};
    return fail("{} is larger than {}", in_quotes(name), kMaxFileSize);
  }

  bool has(const std::string& name) const { return files_.contains(name); }

  Result<Files> take() {
    for (const auto& [name, bytes] : files_) {
      const auto next = files_.lower_bound(name + "/");
      if (name.empty()) return fail("it has a file with no name");
      if (next != files_.end() && next->first.starts_with(name + "/")) {
        return fail("{} is both a file and a folder", in_quotes(name));
      }
    }
    return std::move(files_);
  }

 private:
  Files files_;
  Bytes size_;
};

Result<> read_zip_file(const Archive& zip, const std::string& name, Contents& contents) {
  // The other methods may demand hundreds of megabytes to unpack a few bytes.
  const std::string_view method = archive_format_name(zip.get());
  if (!method.ends_with("(deflation)") && !method.ends_with("(uncompressed)")) {
    return fail("{} is packed as {}; use plain deflate", in_quotes(name), method);
  }
  if (contents.has(name)) return fail("it has {} twice", in_quotes(name));
  for (Block block;;) {
    const la_ssize_t count = archive_read_data(zip.get(), block.data(), block.size());
    if (count < 0) return fail("{} is damaged ({})", in_quotes(name), error_of(zip));
    auto added = contents.append(name, {block.data(), static_cast<std::size_t>(count)});
    if (!added || count == 0) return added;
  }
}

Result<> read_zip_entry(const Archive& zip, archive_entry* entry, Contents& contents) {
  const char* written = archive_entry_pathname(entry);
  if (written == nullptr) return fail("it has a name that cannot be decoded; use ASCII names");
  const auto name = confine_name(written);
  if (!name) return fail(name.error());
  const bool is_folder =
      archive_entry_filetype(entry) == AE_IFDIR || std::string_view(written).ends_with('\\');
  if (is_folder || is_hidden(*name)) return {};
  if (archive_entry_filetype(entry) != AE_IFREG) {
    return fail("{} is a link or a device; pack the file itself", in_quotes(*name));
  }
  if (archive_entry_is_encrypted(entry) != 0) return fail("{} is encrypted", in_quotes(*name));
  return read_zip_file(zip, *name, contents);
}

// Goes by the central directory, which a zip that is cut short lacks.
Result<Files> read_zip(std::string_view bytes) {
  const LocaleScope locale("C.UTF-8");
  const Archive zip(archive_read_new(), archive_read_free);
  archive_read_support_format_zip_seekable(zip.get());
  archive_read_set_options(zip.get(), "zip:!mac-ext");
  if (archive_read_open_memory(zip.get(), bytes.data(), bytes.size()) != ARCHIVE_OK) {
    return fail("the zip is damaged or cut short");
  }
  Contents contents;
  for (std::size_t count = 0;; ++count) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(zip.get(), &entry);
    if (status == ARCHIVE_EOF && count == 0) return fail("the zip's directory is damaged");
    if (status == ARCHIVE_EOF) return contents.take();
    if (status < ARCHIVE_WARN) return fail("the zip is damaged ({})", error_of(zip));
    if (count == kMaxEntries) return fail("it has more than {} entries", kMaxEntries);
    if (auto read = read_zip_entry(zip, entry, contents); !read) return fail(read.error());
  }
}

la_ssize_t append_to_string(archive* /*zip*/, void* target, const void* bytes, std::size_t size) {
  static_cast<std::string*>(target)->append(static_cast<const char*>(bytes), size);
  return static_cast<la_ssize_t>(size);
}

// An entry has no time. libarchive then writes the earliest that a zip can, in any time zone.
bool write_zip_file(const Archive& zip, const std::string& name, const std::string& bytes) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  archive_entry_set_size(entry.get(), std::ssize(bytes));
  return archive_write_header(zip.get(), entry.get()) == ARCHIVE_OK &&
         archive_write_data(zip.get(), bytes.data(), bytes.size()) == std::ssize(bytes);
}

}  // namespace

Result<std::string> pack_zip(const Files& files) {
  const LocaleScope locale("C");
  std::string packed;
  const Archive zip(archive_write_new(), archive_write_free);
  archive_write_set_format_zip(zip.get());
  archive_write_set_bytes_per_block(zip.get(), 0);
  bool ok =
      archive_write_open(zip.get(), &packed, nullptr, append_to_string, nullptr) == ARCHIVE_OK;
  for (const auto& [name, bytes] : files) ok = ok && write_zip_file(zip, name, bytes);
  if (!ok || archive_write_close(zip.get()) != ARCHIVE_OK) {
    return fail("cannot pack the static pods: {}", error_of(zip));
  }
  return packed;
}

bool is_archive(std::string_view bytes) {
  return bytes.starts_with(kZipStart) || bytes.starts_with(kEmptyZipStart) ||
         bytes.starts_with(kGzipStart);
}

Result<Files> read_archive(std::string_view bytes) {
  constexpr std::size_t kEmptyZipSize = 22;
  if (std::ssize(bytes) > kMaxSourceSize.count) return fail("it is larger than {}", kMaxSourceSize);
  if (bytes.starts_with(kGzipStart)) return fail("it is a gzip; unpack it, or give a zip");
  if (bytes.starts_with(kEmptyZipStart) && bytes.size() >= kEmptyZipSize) return Files();
  if (!is_archive(bytes)) return fail("it is not a zip");
  return read_zip(bytes);
}

}  // namespace minion::static_pods
