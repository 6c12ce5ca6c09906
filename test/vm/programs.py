"""Prints where the real Mesos is (or an empty line), then each program that the guest gets."""

import shutil
import sys

from cluster import ClusterError, find_mesos
from cluster.tools import PROGRAMS, find_coredns, find_kubernetes

if __name__ == "__main__":
    try:
        mesos = find_mesos()
        kubernetes = find_kubernetes(
            (*PROGRAMS, "kube-proxy", "kube-scheduler", "kubeadm", "kubelet"))
        print(mesos.directory if mesos.real else "", *kubernetes.paths.values(),
              find_coredns()["coredns"], shutil.which("docker-registry") or "", sep="\n")
    except ClusterError as error:
        sys.exit(f"test/vm/run: {error}")
