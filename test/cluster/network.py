"""The cluster's addresses and links. Nothing links to the machine's own network."""

from .errors import ClusterError
from .host import Host

HUB_ADDRESS = "10.77.0.1"
SERVICE_RANGE = "10.96.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"
ROUTED_POD_RANGE = "10.244.0.0/16"
MESOS_PORTS = "31000-32000"
NODE_PORTS = "30000-30999"
MOST_NODES = 240


def node_address(number: int) -> str:
    if number > MOST_NODES:
        raise ClusterError(f"a local cluster has at most {MOST_NODES} nodes")
    return f"10.77.0.{10 + number}"


def docker_bridge(number: int) -> str:
    return f"10.78.{number}.1/24"


def make_bridge(hub: Host) -> None:
    _ip(hub, "link set lo up", "link add br0 address 02:00:0a:4d:00:01 type bridge",
        f"address add {HUB_ADDRESS}/24 dev br0", "link set br0 up")
    # The hub is the nodes' router. It answers "unreachable" for outside addresses, so that no
    # connection to one hangs.
    _set_forwarding(hub, True)


def plug_in(hub: Host, node: Host, port: str) -> None:
    """Joins the node's eth0 to the hub's bridge, where the link is called `port`."""
    _ip(hub, f"link add {port} type veth peer name eth0 netns {node.holder.pid}",
        f"link set {port} master br0 up")
    _ip(node, "link set lo up", f"address add {node.address}/24 dev eth0", "link set eth0 up",
        f"route add default via {HUB_ADDRESS}")
    # A namespace inherits this from the machine, and Docker sets FORWARD DROP only if it is off.
    _set_forwarding(node, False)


def _ip(host: Host, *commands: str) -> None:
    host.run("ip", "-batch", "-", input="".join(f"{command}\n" for command in commands))


def _set_forwarding(host: Host, enabled: bool) -> None:
    host.run("tee", "/proc/sys/net/ipv4/ip_forward", input=str(int(enabled)))
