// The answers of CSI drivers and their registrars.
#include "executor/volumes/csi/driver.h"
#include "targets.h"

namespace minion::fuzz {
namespace {

namespace csi = executor::csi;

bool run_csi(std::string_view input) {
  const std::string message(input);
  std::ignore = csi::decode_capabilities(message);
  std::ignore = csi::decode_volume_stats(message);
  const auto plugin = csi::decode_plugin_info(message);
  const bool is_driver = plugin.and_then(csi::check_plugin).has_value();
  invariant(!is_driver || plugin->name.find('/') == std::string::npos,
            "a driver's name is no path");
  if (plugin && plugin->name == "secret") {
    const std::string shown =
        csi::without_secrets(message, {.secrets = {plugin->name, plugin->type}});
    invariant(shown.find("secret") == std::string::npos, "no secret is shown");
  }
  return csi::decode_node_info(message).and_then(csi::check_node_info) || is_driver;
}

}  // namespace

Target csi_target() {
  return {"csi",
          run_csi,
          {"\n\tCSIPlugin\x12\x06secret\x1a\x02/s\"\x05v1.00",
           "\n\x01n\x10\x07\x1a\x08\n\x06\n\x01k\x12\x01v"}};
}

}  // namespace minion::fuzz
