// A file that is read or written through zlib.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "common/base/files.h"

struct gzFile_s;

namespace minion::logrotate {

class GzipFile {
 public:
  enum class Mode { kRead, kWrite };

  // The path is for messages.
  static Result<GzipFile> adopt(Fd file, Mode mode, std::string path);

  // Gives 0 at the end. A file that stops short of its trailer is an error.
  Result<std::size_t> read(std::span<char> buffer);
  Result<> write(std::string_view bytes);
  Result<> close();

 private:
  GzipFile(gzFile_s* stream, std::string path);

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
  std::string path_;
};

}  // namespace minion::logrotate
