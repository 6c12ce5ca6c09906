"""Prints where the real Mesos is (or an empty line), and then each Kubernetes program."""

import sys

from cluster import ClusterError, find_mesos
from cluster.tools import find_kubernetes

if __name__ == "__main__":
    try:
        mesos = find_mesos()
        print(mesos.directory if mesos.real else "", *find_kubernetes().paths.values(), sep="\n")
    except ClusterError as error:
        sys.exit(f"test/vm/run: {error}")
