#include "network/policy/address_group.h"

#include <algorithm>
#include <bit>

#include "common/base/encoding.h"
#include "common/base/random.h"
#include "common/base/strings.h"
#include "common/contract/pod_network.h"

namespace minion::network {
namespace {

constexpr const char* kShardVersion = "1";

// Ids pass between releases, so this form must stay as it is.
Json canonical(kube::Selector selector) {
  for (kube::Requirement& each : selector.requirements) std::ranges::sort(each.values);
  std::ranges::sort(selector.requirements);
  return Json::array_of(selector.requirements, [](const kube::Requirement& each) {
    return Json::array({each.key, static_cast<int>(each.op), Json(each.values)});
  });
}

std::optional<Address> parse_member(const std::string& line) {
  const std::size_t colon = line.find(':');
  const auto ip = Ipv4::parse(line.substr(0, colon));
  const auto port = colon == std::string::npos ? 0 : parse_integer(line.substr(colon + 1));
  if (!ip || !port || *port < 0 || *port > 65535) return std::nullopt;
  return Address{*ip, static_cast<Port>(*port)};
}

}  // namespace

GroupId AddressGroup::id() const {
  Json all = Json::array({ns, canonical(namespaces), canonical(pods)});
  if (port) all.push(port->name).push(port->protocol);
  return GroupId((port ? "ports" : "pods") + sha256_hex(all.dump()).substr(0, 24));
}

bool has_ports(const GroupId& group) {
  return group.str().starts_with("ports");
}

GroupId group_of_other_networks() {
  return GroupId("othernetworks");
}

std::string shards_path(std::string_view name) {
  return kube::object_path("api/v1", "configmaps", contract::kNetworkNamespace, name);
}

// A hash of its address assigns each member to a shard, so a pod that comes or goes changes one.
std::map<std::string, Json> encode_shards(const GroupId& group, const Members& members,
                                          bool complete) {
  std::vector<std::string> lines(std::bit_ceil(members.size() / kMembersOfAShard + 1));
  for (const Address& member : members) {
    lines[Random(member.ip.bits).next() % lines.size()] +=
        (has_ports(group) ? member.str() : member.ip.str()) + "\n";
  }
  std::map<std::string, Json> shards;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string name = fmt::format("{}-{}", group, i);
    const Json labels = Json::object({{kGroupLabel, group.str()}});
    shards[name] = Json::object({{"metadata", Json::object({{"name", name}, {"labels", labels}})},
                                 {"data", Json::object({{"complete", complete ? "true" : "false"},
                                                        {"members", lines[i]},
                                                        {"version", kShardVersion}})}});
  }
  return shards;
}

Shard decode_shard(JsonView config_map) {
  const JsonView metadata = config_map["metadata"];
  const JsonView data = config_map["data"];
  Shard shard{.meta = {metadata["namespace"].string(), metadata["name"].string(),
                       kube::Uid(metadata["uid"].string())},
              .group = GroupId(metadata["labels"][kGroupLabel].string()),
              .complete = data["complete"].text() == "true"};
  for (const std::string& line : split(data["members"].text(), '\n')) {
    if (const auto member = parse_member(line)) shard.members.push_back(*member);
  }
  shard.members.shrink_to_fit();
  return shard;
}

std::string shard_key_prefix(const GroupId& group) {
  return fmt::format("{}/{}-", contract::kNetworkNamespace, group);
}

}  // namespace minion::network
