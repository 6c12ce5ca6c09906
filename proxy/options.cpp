#include "common/base/strings.h"
#include "common/contract/pod_network.h"
#include "proxy/proxy.h"

namespace minion::proxy {
namespace {

constexpr std::string_view kDefaultMesosPorts = "31000-32000";

Result<Mode> parse_mode(std::string_view text) {
  if (text == "auto") return Mode::kAuto;
  if (text == "nftables") return Mode::kNftables;
  if (text == "userspace") return Mode::kUserspace;
  return fail("\"{}\" is not a mode; use auto, nftables or userspace", printable(text));
}

Result<Duration> parse_timeout(std::string_view text) {
  Result<Duration> timeout = parse_duration(text);
  if (!timeout || (*timeout >= 1s && *timeout <= 24h)) return timeout;
  return fail("\"{}\" is out of range; give between 1s and 24h", printable(text));
}

Result<Bytes> parse_services_memory(std::string_view text) {
  Result<Bytes> memory = parse_quantity(text).map(&Quantity::bytes);
  if (!memory || *memory >= mebibytes(1)) return memory;
  return fail("\"{}\" is too little; give at least 1Mi", printable(text));
}

template <class T>
FlagSet::Setter store_parsed(T& variable, Result<T> (*parse)(std::string_view)) {
  return [&variable, parse](std::string_view text) {
    return parse(text).map([&variable](T value) { variable = std::move(value); });
  };
}

}  // namespace

Options::Options()
    : pod_network(under_mesos() ? contract::kOverlayNetwork : contract::kBridgeNetwork) {
  if (under_mesos()) mesos_ports = *PortRanges::parse(kDefaultMesosPorts);
}

std::optional<bool> Options::uses_host_ports() const {
  if (host_port_endpoints || !under_mesos()) return host_port_endpoints;
  return pod_network == contract::kBridgeNetwork;
}

void add_data_plane_flags(FlagSet& flags, Options& options) {
  flags.add("proxy-mode", "MODE", "auto", store_parsed(options.mode, parse_mode),
            "How Services are served: nftables, userspace, or auto for the first that works.");
  flags.add("proxy-idle-timeout", "DURATION", format_duration(options.idle_timeout),
            store_parsed(options.idle_timeout, parse_timeout),
            "How long the userspace mode keeps a silent UDP flow or half-closed connection.");
  flags.add("proxy-services-memory", "SIZE", options.services_memory.str(),
            store_parsed(options.services_memory, parse_services_memory),
            "The most memory that Services' rules may take, in the proxy and the kernel. Past it, "
            "the Services of the namespaces that take the most are limited.");
}

void add_flags(FlagSet& flags, Options& options) {
  add_flags(flags, options.node);
  add_data_plane_flags(flags, options);
  flags.add("proxy-kubeconfig", options.kubeconfig,
            "How the proxy reaches the API server, in place of --kubeconfig.");
  flags.add("pod-network", options.pod_network,
            "The network of this node's pods, which says whose addresses the node can reach.");
  flags.add("host-port-endpoints", options.host_port_endpoints,
            "Send Services to their pods' host ports, not to pod addresses. Under Mesos, true "
            "with --pod-network=bridge; elsewhere, true of each Service for which the scheduler "
            "publishes host ports.");
  const auto set_mesos_ports = [&options](std::string_view text) {
    options.mesos_ports_given = true;
    return store_parsed(options.mesos_ports, PortRanges::parse)(text);
  };
  flags.add("mesos-ports", "RANGES", "", set_mesos_ports,
            "The ports that this agent gives to tasks, which a Service gets only from Mesos. "
            "Under Mesos, those that the agent names.");
}

}  // namespace minion::proxy
