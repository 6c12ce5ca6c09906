#include "common/net/pod_bridges.h"

#include <fcntl.h>
#include <net/if.h>

#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion {
namespace {

std::string announcements_in(const std::string& runtime_dir) {
  return runtime_dir + "/pod-bridges.v1";
}

bool is_plain_interface_name(const std::string& name) {
  return !name.empty() && name.size() < IFNAMSIZ && !name.starts_with('.') &&
         to_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.-") ==
             std::string::npos;
}

}  // namespace

PodBridges usual_pod_bridges() {
  return {"docker0", std::string(kRoutedBridge)};
}

Result<> announce_pod_bridge(const std::string& runtime_dir, const std::string& name) {
  if (!is_plain_interface_name(name)) {
    return fail("the bridge \"{}\" needs a name of letters, digits, - _ and .", printable(name));
  }
  const std::string directory = announcements_in(runtime_dir);
  if (auto made = make_directories(directory); !made) return made;
  const auto file = open_file(directory + "/" + name, O_WRONLY | O_CREAT, 0644);
  return file ? Result<>() : fail(file.error());
}

PodBridges read_pod_bridges(const std::string& runtime_dir) {
  PodBridges bridges = usual_pod_bridges();
  const auto names = list_directory(announcements_in(runtime_dir));
  if (!names) return bridges;
  for (const std::string& name : *names) {
    if (is_plain_interface_name(name)) bridges.insert(name);
  }
  return bridges;
}

}  // namespace minion
