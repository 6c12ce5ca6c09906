#include "network/sysctl.h"

#include <fcntl.h>

#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion::network {

Result<> set_net_sysctl(const std::string& path, std::string_view value) {
  const std::string file = "/proc/sys/net/" + path;
  if (trim(read_file(file).value_or("")) == value) return {};
  return open_file(file, O_WRONLY).and_then([&](const Fd& fd) {
    return write_all(fd.get(), value);
  });
}

}  // namespace minion::network
