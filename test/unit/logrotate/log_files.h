// What the tests of this folder share.
#pragma once

#include <array>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "logrotate/reader.h"
#include "logrotate/writer.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::logrotate {

using test::contains;
using test::failed_with;
using test::succeeded;
using Texts = std::vector<std::string>;

// Everything that the reader has to give now.
inline std::string catch_up(Reader& reader) {
  std::string text;
  std::array<char, 300> buffer;
  for (;;) {
    const auto count = reader.read(buffer);
    EXPECT_TRUE(succeeded(count));
    if (count.value_or(0) == 0) return text;
    text.append(buffer.data(), *count);
  }
}

class LogFiles : public testing::Test {
 protected:
  Writer open(std::int64_t max_size, int max_backups = 0) {
    return Writer::open(path, {.max_size = Bytes(max_size), .max_backups = max_backups}).value();
  }

  // The backups sort before the log itself.
  Texts names() const { return list_directory(parent_path(path)).value(); }

  Texts contents() const {
    Texts texts;
    for (const auto& name : names())
      texts.push_back(read_file(directory.path("logs/" + name)).value());
    return texts;
  }

  std::string read_all() const {
    Reader reader(path);
    return catch_up(reader);
  }

  test::TempDir directory;
  const std::string path = directory.path("logs/executor.log");
  const WallTime now = *parse_time("2016-10-15T08:30:00Z");
};

}  // namespace minion::logrotate
