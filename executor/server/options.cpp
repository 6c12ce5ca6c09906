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
  flags.add("client-ca-file", options.client_ca_file,
            "The authorities of the node's API's clients, in place of the kubeconfig's.");
  flags.add("tls-cert-file", options.tls_cert_file,
            "The certificate of the node's API, in place of a self-signed one.");
  flags.add("tls-private-key-file", options.tls_private_key_file, "The key of --tls-cert-file.");
}

}  // namespace minion::executor::server
