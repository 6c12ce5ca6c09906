"""What the tests of pod networks share: links, filters between the nodes, and policies."""

import contextlib
import json

TUNNEL_PORT = 8478


def pod_links(node):
    return {link["ifname"] for link in json.loads(node.run("ip", "-json", "link").stdout)
            if link["ifname"].startswith("minion_")}


@contextlib.contextmanager
def filtering(host, family, rule):
    """Drops what the host forwards, as a firewall or a cloud's network between the nodes would."""
    host.run("nft", "--file", "-", input=f"table {family} between {{\nchain forward {{\n"
             f"type filter hook forward priority 0;\n{rule} drop\n}}\n}}\n")
    try:
        yield
    finally:
        host.run("nft", "delete", "table", family, "between")


def ingress(pods, *rules):
    return {"podSelector": pods, "policyTypes": ["Ingress"], "ingress": rules}


def egress(pods, *rules):
    return {"podSelector": pods, "policyTypes": ["Egress"], "egress": rules}


def create_policy(kube, spec, name=None):
    metadata = {"name": name} if name else {"generateName": "case-"}
    return kube.create({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
                        "metadata": metadata, "spec": spec})
