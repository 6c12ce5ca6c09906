"""The cluster's addresses and links. Nothing links to the machine's own network."""

from .errors import ClusterError
from .host import Host

HUB_ADDRESS = "10.77.0.1"
# A second subnet, behind a router that knows nothing of pods.
ROUTER_ADDRESS = "10.77.0.2"
FAR_SUBNET = "10.77.1.0/24"
ROUTER_FAR_ADDRESS = "10.77.1.1"
SERVICE_RANGE = "10.96.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"
ROUTED_POD_RANGE = "10.244.0.0/16"
MESOS_PORTS = "31000-32000"
NODE_PORTS = "30000-30999"
MOST_NODES = 240


def node_address(number: int, far: bool = False) -> str:
    if number > MOST_NODES:
        raise ClusterError(f"a local cluster has at most {MOST_NODES} nodes")
    return f"10.77.{int(far)}.{10 + number}"


def docker_bridge(number: int) -> str:
    return f"10.78.{number}.1/24"


def make_bridge(hub: Host) -> None:
    _add_bridge(hub, HUB_ADDRESS)
    # The hub is the nodes' router. It answers "unreachable" for outside addresses, so that no
    # connection to one hangs.
    _set_forwarding(hub, True)


def make_router(hub: Host, router: Host) -> None:
    _connect(hub, router, "router", HUB_ADDRESS)
    _add_bridge(router, ROUTER_FAR_ADDRESS)
    _set_forwarding(router, True)
    route_to_far_subnet(hub)


def route_to_far_subnet(host: Host) -> None:
    _ip(host, f"route add {FAR_SUBNET} via {ROUTER_ADDRESS}")


def plug_in(switch: Host, node: Host, port: str) -> None:
    """Joins the node's eth0 to the bridge of the hub or the router, where it is called `port`."""
    _connect(switch, node, port, HUB_ADDRESS if switch.name == "hub" else ROUTER_FAR_ADDRESS)
    # A namespace inherits this from the machine, and Docker sets FORWARD DROP only if it is off.
    _set_forwarding(node, False)


def _add_bridge(host: Host, address: str) -> None:
    mac = ":".join(f"{byte:02x}" for byte in (2, 0, *map(int, address.split("."))))
    _ip(host, "link set lo up", f"link add br0 address {mac} type bridge",
        f"address add {address}/24 dev br0", "link set br0 up")
    # It stands for a switch, so the host's own rules must not see what only passes through it.
    host.run("tee", "/proc/sys/net/bridge/bridge-nf-call-iptables", input="0", check=False)


def _connect(switch: Host, host: Host, port: str, gateway: str) -> None:
    _ip(switch, f"link add {port} type veth peer name eth0 netns {host.holder.pid}",
        f"link set {port} master br0 up")
    _ip(host, "link set lo up", f"address add {host.address}/24 dev eth0", "link set eth0 up",
        f"route add default via {gateway}")


def _ip(host: Host, *commands: str) -> None:
    host.run("ip", "-batch", "-", input="".join(f"{command}\n" for command in commands))


def _set_forwarding(host: Host, enabled: bool) -> None:
    host.run("tee", "/proc/sys/net/ipv4/ip_forward", input=str(int(enabled)))
