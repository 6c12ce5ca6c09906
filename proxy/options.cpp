#include "common/base/strings.h"
#include "proxy/proxy.h"

namespace minion::proxy {
namespace {

constexpr std::string_view kDefaultMesosPorts = "31000-32000";

Result<Mode> parse_mode(std::string_view text) {
  if (text == "auto") return Mode::kAuto;
  if (text == "nftables") return Mode::kNftables;
  if (text == "iptables") return Mode::kIptables;
  if (text == "userspace") return Mode::kUserspace;
  return fail("\"{}\" is not a mode; use auto, nftables or userspace", printable(text));
}

template <class T>
FlagSet::Setter store_parsed(T& variable, Result<T> (*parse)(std::string_view)) {
  return [&variable, parse](std::string_view text) {
    return parse(text).map([&variable](T value) { variable = std::move(value); });
  };
}

}  // namespace

Options::Options() {
  if (under_mesos()) mesos_ports = *PortRanges::parse(kDefaultMesosPorts);
}

void add_flags(FlagSet& flags, Options& options) {
  add_flags(flags, options.node);
  flags.add("proxy-mode", "MODE", "auto", store_parsed(options.mode, parse_mode),
            "How Services are served: nftables, userspace, or auto for the first that works.");
  flags.add("proxy-kubeconfig", options.kubeconfig,
            "How the proxy reaches the API server, in place of --kubeconfig.");
  flags.add("host-port-endpoints", options.host_port_endpoints,
            "Send Services to their pods' host ports, not to pod addresses. True under Mesos.");
  flags.add("mesos-ports", "RANGES", options.mesos_ports.str(),
            store_parsed(options.mesos_ports, PortRanges::parse),
            "The ports that this agent gives to tasks, which no Service may take. Under Mesos, "
            "31000-32000.");
}

}  // namespace minion::proxy
