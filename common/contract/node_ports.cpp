#include "common/contract/node_ports.h"

#include "common/base/files.h"
#include "common/base/json.h"

namespace minion::contract {
namespace {

constexpr int kPortFilesVersion = 1;
constexpr const char* kClaimsFile = "/node-ports.json";
constexpr const char* kGrantsFile = "/granted-ports.json";

Json read_port_file(const std::string& path) {
  Json json = Json::parse(read_file(path, kibibytes(64)).value_or("null")).value_or(Json());
  return json["version"].integer() == kPortFilesVersion ? json : Json();
}

Result<> write_port_file(const std::string& path, Json content) {
  return replace_file(path, content.set("version", kPortFilesVersion).dump(), 0644);
}

Json encode_port_list(const Ports& ports) {
  return Json::array_of(ports, [](int port) { return Json(port); });
}

Ports decode_port_list(JsonView list) {
  Ports ports;
  for (const JsonView item : list.items()) {
    const std::int64_t port = item.integer();
    if (port > 0 && port <= UINT16_MAX) ports.insert(static_cast<int>(port));
  }
  return ports;
}

}  // namespace

NodePortClaims read_node_port_claims(const std::string& root_dir) {
  const Json json = read_port_file(root_dir + kClaimsFile);
  return {decode_port_list(json["wanted"]), decode_port_list(json["served"])};
}

Result<> write_node_port_claims(const std::string& root_dir, const NodePortClaims& claims) {
  return write_port_file(root_dir + kClaimsFile,
                         Json::object({{"wanted", encode_port_list(claims.wanted)},
                                       {"served", encode_port_list(claims.served)}}));
}

Ports read_granted_ports(const std::string& root_dir) {
  return decode_port_list(read_port_file(root_dir + kGrantsFile)["granted"]);
}

Result<> write_granted_ports(const std::string& root_dir, const Ports& granted) {
  return write_port_file(root_dir + kGrantsFile,
                         Json::object({{"granted", encode_port_list(granted)}}));
}

}  // namespace minion::contract
