"""Prints where the real Mesos is (or an empty line), then each Kubernetes program and CoreDNS."""

import sys

from cluster import ClusterError, find_mesos
from cluster.tools import find_coredns, find_kubernetes

if __name__ == "__main__":
    try:
        mesos = find_mesos()
        print(mesos.directory if mesos.real else "", *find_kubernetes().paths.values(),
              find_coredns()["coredns"], sep="\n")
    except ClusterError as error:
        sys.exit(f"test/vm/run: {error}")
