"""Reading a node's usage figures through the API server, and giving it something to measure."""

import re

MIB = 1 << 20


class Scrape:
    """The samples in one answer of a node's."""

    def __init__(self, kube, node, path):
        self.text = kube.request("GET", kube.path("nodes", f"{node}/proxy/{path}")).text
        self.types = dict(re.findall(r"^# TYPE (\w+) (\w+)$", self.text, re.MULTILINE))
        self.samples = [
            (name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^(\w+)(\{.*\})? (\S+)", self.text,
                                                  re.MULTILINE)]

    def find(self, family, **wanted):
        """The labels and value of each sample that has those labels."""
        return [(labels, value) for name, labels, value in self.samples
                if name == family and wanted.items() <= labels.items()]

    def value(self, family, **wanted):
        found = self.find(family, **wanted)
        assert len(found) == 1, f"{family} with {wanted} has the samples {found}"
        return found[0][1]


def summary_of(kube, node, query=""):
    """The node's own entry, and those of the pods in the client's namespace by name."""
    summary = kube.request("GET", kube.path("nodes", f"{node}/proxy/stats/summary") + query).json()
    return summary["node"], {entry["podRef"]["name"]: entry for entry in summary["pods"]
                             if entry["podRef"]["namespace"] == kube.namespace}


def writing(path, mebibytes):
    return f"dd if=/dev/zero of={path} bs=1M count={mebibytes} conv=fsync 2>/dev/null"


def create_local_claim(kube, name, node, path):
    """A claim, and a local volume of the same size that is kept for it."""
    size = {"storage": "1Mi"}
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": f"{kube.namespace}-{name}"}
    here = {"matchExpressions": [
        {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    kube.create({
        "apiVersion": "v1", "kind": "PersistentVolume",
        "metadata": {"name": common["storageClassName"]},
        "spec": {**common, "capacity": size, "local": {"path": str(path)},
                 "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}}}})
    kube.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
                 "spec": {**common, "resources": {"requests": size}}})
