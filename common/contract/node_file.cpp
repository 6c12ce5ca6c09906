#include "common/contract/node_file.h"

#include <algorithm>
#include <cctype>

#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/strings.h"

namespace minion::contract {
namespace {

constexpr int kNodeFileVersion = 1;

std::string node_file_path(const std::string& root_dir) {
  return root_dir + kNodeFile;
}

}  // namespace

std::string node_name_for(std::string_view hostname) {
  constexpr std::size_t kLongestName = 253;
  std::vector<std::string> parts;
  for (std::string part : split(to_lower(hostname.substr(0, kLongestName)), '.')) {
    std::replace_if(
        part.begin(), part.end(),
        [](char each) { return std::isalnum(static_cast<unsigned char>(each)) == 0; }, '-');
    part.erase(0, part.find_first_not_of('-'));
    part.erase(part.find_last_not_of('-') + 1);
    if (!part.empty()) parts.push_back(part);
  }
  return join(parts, ".");
}

Result<> write_node_file(const std::string& root_dir, const NodeIdentity& node) {
  Json json = Json::object({{"version", kNodeFileVersion}, {"name", node.name}, {"ip", node.ip}});
  if (node.mesos_ports) json.set("mesosPorts", *node.mesos_ports);
  json.set_unless_empty("kubeconfig", node.kubeconfig);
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
  if (node.name.empty()) return fail("{} names no node", path);
  if (const JsonView ports = (*json)["mesosPorts"]) node.mesos_ports = ports.string();
  node.kubeconfig = (*json)["kubeconfig"].string();
  return node;
}

}  // namespace minion::contract
