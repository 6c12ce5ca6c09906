#include "common/contract/node_file.h"

#include "common/base/files.h"
#include "common/base/json.h"

namespace minion::contract {
namespace {

constexpr int kNodeFileVersion = 1;

std::string node_file_path(const std::string& root_dir) {
  return root_dir + "/node.json";
}

}  // namespace

Result<> write_node_file(const std::string& root_dir, const NodeIdentity& node) {
  Json json = Json::object({{"version", kNodeFileVersion}, {"name", node.name}, {"ip", node.ip}});
  if (node.mesos_ports) json.set("mesosPorts", *node.mesos_ports);
  return replace_file(node_file_path(root_dir), json.dump(), 0644);
}

Result<std::optional<NodeIdentity>> read_node_file(const std::string& root_dir) {
  const std::string path = node_file_path(root_dir);
  if (!path_exists(path)) return std::nullopt;
  const Result<std::string> text = read_file(path, kibibytes(64));
  if (!text) return fail(text.error());
  const Result<Json> json = Json::parse(*text);
  if (!json) return fail(json.error(), "reading {}", path);
  if (const auto version = (*json)["version"].integer(); version != kNodeFileVersion) {
    return fail("{} has version {}, and this minion reads version {}", path, version,
                kNodeFileVersion);
  }
  NodeIdentity node{(*json)["name"].string(), (*json)["ip"].string()};
  if (const JsonView ports = (*json)["mesosPorts"]) node.mesos_ports = ports.string();
  return node;
}

}  // namespace minion::contract
