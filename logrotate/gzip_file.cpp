#include "logrotate/gzip_file.h"

#include <zlib.h>

namespace minion::logrotate {

GzipFile::GzipFile(gzFile_s* stream, std::string path)
    : stream_(stream, gzclose), path_(std::move(path)) {}

Result<GzipFile> GzipFile::adopt(Fd file, Mode mode, std::string path) {
  // The fastest level: the CPU comes out of the executor's small share.
  gzFile stream = gzdopen(file.get(), mode == Mode::kRead ? "rb" : "wb1");
  if (stream == nullptr) return fail_errno("cannot open {}", path);
  file.release();
  return GzipFile(stream, std::move(path));
}

Result<std::size_t> GzipFile::read(std::span<char> buffer) {
  const int count = gzread(stream_.get(), buffer.data(), static_cast<unsigned>(buffer.size()));
  if (count > 0) return static_cast<std::size_t>(count);
  int code = Z_OK;
  gzerror(stream_.get(), &code);
  if (code == Z_OK) return 0;
  if (code == Z_ERRNO) return fail_errno("cannot read {}", path_);
  return fail("{} is damaged, so the rest of it cannot be read", path_);
}

Result<> GzipFile::write(std::string_view bytes) {
  if (gzfwrite(bytes.data(), 1, bytes.size(), stream_.get()) == bytes.size()) return {};
  return fail_errno("cannot write to {}", path_);
}

Result<> GzipFile::close() {
  if (gzclose(stream_.release()) == Z_OK) return {};
  return fail_errno("cannot write to {}", path_);
}

}  // namespace minion::logrotate
