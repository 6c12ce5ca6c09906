#include "support/temp_dir.h"

#include <cstdlib>

#include "common/base/files.h"

namespace minion::test {

TempDir::TempDir() : path_("/tmp/minion-test-XXXXXX") {
  invariant(mkdtemp(path_.data()) != nullptr, "/tmp is writable");
}

TempDir::~TempDir() {
  invariant(remove_tree(path_).has_value(), "a test's files can be removed");
}

std::string TempDir::write(std::string_view name, std::string_view content) const {
  std::string file = path(name);
  invariant(make_directories(parent_path(file)) && replace_file(file, content, 0644),
            "a test's files can be written");
  return file;
}

}  // namespace minion::test
