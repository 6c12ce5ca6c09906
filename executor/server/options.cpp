#include "executor/server/options.h"

#include <arpa/inet.h>

#include "common/base/strings.h"

namespace minion::executor::server {

void add_flags(FlagSet& flags, Options& options) {
  const auto set_address = [&options](std::string_view text) -> Result<> {
    options.address = text;
    in6_addr parsed{};
    if (inet_pton(AF_INET, options.address.c_str(), &parsed) == 1 ||
        inet_pton(AF_INET6, options.address.c_str(), &parsed) == 1) {
      return {};
    }
    return fail("\"{}\" is not an IP address", printable(text));
  };
  flags.add("port", options.port, 0, UINT16_MAX,
            "The port of the node's API, for kubectl logs, exec and port-forward, or 0 for none.");
  flags.add("address", "IP", "", set_address, "The one address on which the node's API listens.");
  add_flags(flags, options.files, "the node's API");
}

}  // namespace minion::executor::server
