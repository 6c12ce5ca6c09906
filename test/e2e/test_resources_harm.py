"""Memory that outlasts its pod harms no other pod, no other framework, and not the minion."""

import pytest

from cluster import wait_for
from extensions import MINION, extension_tasks
from neighbours import Neighbours, total
from pods import container, pod
from scheduling import amounts, executor_on


@pytest.mark.full
def test_finished_pods_leave_files_on_a_tmpfs_and_mesos_counts_them(new_cluster):
    cluster = new_cluster
    cluster.start_infrastructure(agents=1)
    cluster.start_scheduler()
    kube, [node] = cluster.control_plane.new_namespace(), cluster.nodes
    tmpfs = node.run_dir / "left"
    tmpfs.mkdir()
    with Neighbours(cluster, node) as neighbours:
        for name in ("one", "two", "three", "four"):
            kube.create(pod(name, container(
                f"dd if=/dev/zero of=/left/{name} bs=1M count=90",
                resources={"limits": {"memory": "128Mi"}},
                volumeMounts=[{"name": "left", "mountPath": "/left"}]),
                volumes=[{"name": "left", "hostPath": {"path": str(tmpfs)}}],
                restartPolicy="Never"))
            phase = wait_for(f"{name} to end", lambda: kube.get("pods", name)["status"]["phase"],
                             until=("Succeeded", "Failed").__contains__)
            neighbours.assert_unharmed()
            assert phase == "Succeeded"

        assert sum(file.stat().st_size for file in tmpfs.iterdir()) == 360 << 20
        own = amounts(executor_on(cluster, node.name))["mem"]
        held = wait_for("Mesos to count the files for the minion",
                        lambda: own + total(extension_tasks(cluster, MINION), "mem"),
                        until=lambda held: held >= 360, timeout=60)
        assert held < 600
