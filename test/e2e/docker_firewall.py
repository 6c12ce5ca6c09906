"""The firewall of Docker 28, on a node whose Docker is older, as Debian 12's is.

The rules are those that Docker 28.2 to 29 add for a bridge network in the default gateway mode,
which is the mode of any network from before the upgrade.
"""

import contextlib


def _drop_rules(node):
    for listed in node.docker.request("GET", "/networks").json():
        if listed["Driver"] != "bridge":
            continue
        network = node.docker.request("GET", f"/networks/{listed['Id']}").json()
        bridge = network["Options"].get("com.docker.network.bridge.name",
                                        f"br-{network['Id'][:12]}")
        for endpoint in network["Containers"].values():
            address = endpoint["IPv4Address"].partition("/")[0]
            yield "raw", ["PREROUTING", "-d", address, "!", "-i", bridge, "-j", "DROP"]
        yield "filter", ["DOCKER", "!", "-i", bridge, "-o", bridge, "-j", "DROP"]


def _remove_minions_rules(node):
    """Docker empties its chain when it starts."""
    for rule in node.run("iptables", "--list-rules", "DOCKER").stdout.splitlines():
        if "--comment minion" in rule:
            node.run("iptables", "--delete", *rule.split()[1:])


@contextlib.contextmanager
def docker_28_firewall(*nodes):
    """It changes nothing on a node that has Docker 28 or later."""
    with contextlib.ExitStack() as undo:
        for node in nodes:
            if int(node.docker.request("GET", "/version").json()["Version"].split(".")[0]) >= 28:
                continue
            undo.callback(_remove_minions_rules, node)
            for table, rule in _drop_rules(node):
                node.run("iptables", "--table", table, "--append", *rule)
                undo.callback(node.run, "iptables", "--table", table, "--delete", *rule)
        yield
