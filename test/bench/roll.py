"""How long an upgrade in place takes."""

import time
from collections.abc import Iterator

from cluster import Cluster, ClusterError
from cluster.upgrades import (another_program, digest_of, lasting_pids, release, roll,
                              running_programs, start_servers, steady_traffic)

from .figures import Figure, Series


def in_place(quick: bool) -> Iterator[Figure]:
    pods, rounds = (2, 1) if quick else (50, 5)
    seconds, requests = [], 0
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=2, master_flags=["--allocation_interval=1secs"])
        cluster.start_scheduler()
        address = start_servers(cluster, cluster.control_plane.new_namespace(), pods)
        pids = lasting_pids(cluster)
        for _ in range(rounds):
            program = another_program(cluster.directory)
            with steady_traffic(cluster, address) as counts:
                release(cluster.scheduler, f"--minion-path={program}")
                begun = time.monotonic()
                outcome = roll(cluster)
                seconds.append((time.monotonic() - begun) / len(cluster.nodes))
            requests += sum(counts)
            if any(running_programs(node) != {digest_of(program)} for node in cluster.nodes):
                raise ClusterError(f"the roll has failed: {outcome.stdout}{outcome.stderr}")
        if lasting_pids(cluster) != pids:
            raise ClusterError("a roll has changed the pid of a container or a supervisor")
    print(f"none of {requests} requests failed, and none of {len(pids)} pids changed")
    yield Figure(f"Roll of 2 nodes with {pods} pods, for each node", "s", Series("Minion", seconds),
                 Series("limit", [5]), 1.0)
