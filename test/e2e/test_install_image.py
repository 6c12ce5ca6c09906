"""packaging/Dockerfile, and the manifests that run it as replicas on a control plane's nodes."""

import functools
import shutil

import pytest

from cluster import REPOSITORY, in_parallel, is_ready, wait_for
from cluster.commands import require_program
from cluster.control_plane import API_SERVER
from installed import assert_undisturbed, run_main_job
from manual import commands_in

pytestmark = pytest.mark.static_binary

IMAGE = "minion.test/minion:1"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
REPLICAS = "app.kubernetes.io/name=minion-scheduler"


def docker(node, *arguments):
    # BuildKit is a plugin that Debian's Docker lacks.
    return node.run(require_program("docker", "docker.io"), *arguments, env={
        "DOCKER_HOST": node.docker_endpoint, "DOCKER_CONFIG": str(node.directory / "docker-cli"),
        "DOCKER_BUILDKIT": "0"}).stdout


def build_image(node):
    docker(node, "build", "--file", REPOSITORY / "packaging/Dockerfile", "--tag", IMAGE, REPOSITORY)


def test_the_image_runs_both_programs_and_not_as_root(docker_node):
    build_image(docker_node)
    assert docker(docker_node, "inspect", "--format={{.Config.User}}", IMAGE) == "65532:65532\n"
    assert docker(docker_node, "run", IMAGE, "--version").startswith("minion-scheduler ")
    assert docker(docker_node, "run", "--entrypoint=minion", IMAGE, "--version").startswith(
        "minion ")


def add_control_plane_node(cluster, name):
    """It is labelled and tainted as kubeadm does it, and Mesos does not know it."""
    node = cluster.add_node(name)
    node.start_docker()
    build_image(node)
    cluster.start_minion(node, joined=True)
    admin = cluster.control_plane.admin
    wait_for(f"{name} to be ready", lambda: admin.get("nodes", name), until=is_ready)
    admin.kubectl("label", "node", name, f"{CONTROL_PLANE}=")
    admin.kubectl("taint", "node", name, f"{CONTROL_PLANE}:NoSchedule")


def deploy(cluster, folder, image):
    """Follows docs/packages.md. No scheduler of any kind runs at first."""
    shutil.copytree(REPOSITORY / "packaging", folder, dirs_exist_ok=True)
    settings = folder / "kubernetes/settings.yaml"
    settings.write_text(settings.read_text().replace("mesos.example:5050", cluster.master.address)
                        .replace("https://kubernetes.example:6443", API_SERVER))
    plane = cluster.control_plane
    script = f'cd "$1"; PATH=$2:$PATH\n{commands_in("packages.md", "replica.yaml")}'
    cluster.hub.run("sh", "-ec", script, "sh", folder, plane.programs["kubectl"].parent, env={
        "KUBECONFIG": str(plane.admin.kubeconfig), "HOME": str(folder), "IMAGE": image},
        timeout=300)
    replicas = plane.admin.in_namespace("kube-system").list("pods", labels=REPLICAS)
    assert [(each["spec"]["containers"][0]["image"], is_ready(each)) for each in replicas] == [
        (image, True)] * 2


@pytest.mark.full
def test_the_replicas_place_pods_through_an_upgrade_and_the_loss_of_the_leader(new_cluster,
                                                                               tmp_path):
    cluster = new_cluster
    cluster.start_infrastructure(agents=1)
    in_parallel(*(functools.partial(add_control_plane_node, cluster, f"control-{number}")
                  for number in (1, 2)))
    system = cluster.control_plane.admin.in_namespace("kube-system")

    def leader():
        holder = system.get("leases", "minion.default-scheduler")["spec"]["holderIdentity"]
        return {node.address: node for node in cluster.nodes}[holder.partition(":")[0]]

    deploy(cluster, tmp_path, IMAGE)
    first = run_main_job(cluster, "first")
    assert first["spec"]["nodeName"] == "agent-1"

    for name in ("control-1", "control-2"):
        docker(cluster.node(name), "tag", IMAGE, f"{IMAGE}.1")
    deploy(cluster, tmp_path, f"{IMAGE}.1")
    run_main_job(cluster, "second")

    lost = leader()
    lost.disconnect()
    run_main_job(cluster, "third")
    assert leader() is not lost
    assert_undisturbed(cluster, first)
    assert len(cluster.master.frameworks()) == 1
    assert [each["status"]["containerStatuses"][0]["restartCount"]
            for each in system.list("pods", labels=REPLICAS)] == [0, 0]
