// `minion gateway`: the pod network and the proxy, on a host that runs no pod.
#include "common/base/host.h"
#include "common/base/strings.h"
#include "common/contract/pod_network.h"
#include "minion/commands.h"
#include "minion/supervisor/daemon_main.h"
#include "network/gateway.h"
#include "proxy/proxy.h"

namespace minion {
namespace {

class GatewayDaemon final : public Daemon {
 public:
  GatewayDaemon(std::unique_ptr<network::Gateway> gateway, std::unique_ptr<Daemon> proxy)
      : gateway_(std::move(gateway)), proxy_(std::move(proxy)) {}

  contract::DaemonReport report() const override { return proxy_->report(); }
  void reload() override { proxy_->reload(); }
  void stop() override { proxy_->stop(); }

 private:
  std::unique_ptr<network::Gateway> gateway_;
  std::unique_ptr<Daemon> proxy_;
};

Result<std::unique_ptr<Daemon>> start_gateway(Loop& loop, const proxy::Options& options,
                                              Port tunnel_port, Daemon::OnExit on_exit) {
  const NodeOptions& node = options.node;
  if (node.kubeconfig.empty()) return fail("the gateway needs an API server; give --kubeconfig");
  auto config = kube::load_kubeconfig(node.kubeconfig);
  if (!config) return fail(config.error());
  const Result<std::string> address = own_node_address(node);
  if (!address) return fail(address.error());
  const std::optional<Ipv4> ip = Ipv4::parse(*address);
  if (!ip)
    return fail("the address \"{}\" is not IPv4; give one that is with --node-ip",
                printable(*address));
  auto proxy = proxy::start(loop, options, std::move(on_exit));
  if (!proxy) return proxy;
  return std::make_unique<GatewayDaemon>(
      std::make_unique<network::Gateway>(loop, std::move(*config), own_node_name(node), *ip,
                                         tunnel_port),
      std::move(*proxy));
}

}  // namespace

int gateway_command(const Arguments& arguments) {
  FlagSet flags("minion gateway", "",
                "Lets this host reach pods and Services, as an API server must for webhooks, "
                "aggregated APIs and 'kubectl proxy'. It runs no pod, and is not for an agent.");
  proxy::Options options;
  options.pod_network = contract::kOverlayNetwork;
  options.serves_node_ports = false;
  Port tunnel_port = network::kDefaultTunnelPort;
  flags.add("kubeconfig", options.node.kubeconfig,
            "How to reach the API server, as the user minion-gateway.");
  flags.add("node-ip", options.node.node_ip,
            "The address at which the nodes reach this host, in place of the one with the default "
            "route.");
  flags.add("hostname-override", options.node.hostname_override,
            "The gateway's name, in place of the host's.");
  add_data_plane_flags(flags, options);
  network::add_tunnel_flag(flags, tunnel_port);
  if (const auto parsed = flags.parse_or_exit_code(arguments); !parsed) return parsed.error();
  return supervisor::run_daemon(supervisor::Role::kProxy, [&](Loop& loop, Daemon::OnExit on_exit) {
    return start_gateway(loop, options, tunnel_port, std::move(on_exit));
  });
}

}  // namespace minion
