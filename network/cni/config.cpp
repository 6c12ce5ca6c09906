#include "network/cni/config.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/strings.h"
#include "common/base/text.h"

namespace minion::network::cni {
namespace {

bool maps_ports(JsonView plugin) {
  return plugin["capabilities"]["portMappings"].boolean();
}

Result<Json> as_list(const Json& file) {
  const Json list = file["plugins"] ? file
                                    : Json::object({{"cniVersion", file["cniVersion"]},
                                                    {"name", file["name"]},
                                                    {"plugins", Json::array({file})}});
  if (list["name"].text().empty()) return fail("the network has no name");
  if (list["plugins"].items().empty()) return fail("the network has no plugins");
  for (const JsonView plugin : list["plugins"].items()) {
    const std::string_view type = plugin["type"].text();
    if (type.empty() || type.find('/') != std::string_view::npos) {
      return fail("the type \"{}\" is not the name of a plugin", printable(type));
    }
  }
  return list;
}

}  // namespace

Result<Json> load_config(const std::string& directory) {
  const auto names = list_directory(directory);
  if (!names) return fail(names.error());
  const auto first = std::ranges::find_if(*names, [](const std::string& name) {
    if (name.starts_with('.')) return false;  // An editor's or an archiver's leftover.
    return name.ends_with(".conflist") || name.ends_with(".conf") || name.ends_with(".json");
  });
  if (first == names->end()) return fail("{} has no .conflist, .conf or .json file", directory);
  const std::string path = directory + "/" + *first;
  auto config =
      read_file(path, mebibytes(1)).and_then(decode_text).and_then(Json::parse).and_then(as_list);
  return config ? config : fail(config.error(), "{}", path);
}

bool can_map_ports(JsonView config) {
  return std::ranges::any_of(config["plugins"].items(), maps_ports);
}

Json plugin_input(JsonView config, JsonView plugin, const std::vector<HostPort>& ports,
                  JsonView previous_result) {
  Json input = plugin;
  input.set("name", config["name"])
      .erase("cniVersion")
      .set_unless_empty("cniVersion", config["cniVersion"]);
  input.set_unless_empty("prevResult", previous_result);
  if (maps_ports(plugin) && !ports.empty()) {
    input.set("runtimeConfig", Json().set("portMappings", Json::array_of(ports, encode_host_port)));
  }
  return input;
}

std::optional<Ipv4> address_in(JsonView result) {
  const auto address_of = [](JsonView with_length) {
    const std::string text = with_length.string();
    return Ipv4::parse(text.substr(0, text.find('/')));
  };
  const std::vector<JsonView> links = result["interfaces"].items();
  for (const JsonView ip : result["ips"].items()) {
    const auto link = static_cast<std::size_t>(ip["interface"].integer(-1));
    const bool is_hosts = link < links.size() && links[link]["sandbox"].text().empty();
    if (const auto address = address_of(ip["address"]); address && !is_hosts) return address;
  }
  return address_of(result["ip4"]["ip"]);  // The form before version 0.3.0.
}

std::vector<std::string> host_links_in(JsonView result) {
  std::vector<std::string> names;
  for (const JsonView link : result["interfaces"].items()) {
    if (link["sandbox"].text().empty()) names.push_back(link["name"].string());
  }
  return names;
}

}  // namespace minion::network::cni
