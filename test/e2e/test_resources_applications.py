"""PostgreSQL, a JVM and Python do real work with the resources that their users usually give."""

import pytest

from cluster import wait_for
from cluster.debian_images import JVM, POSTGRESQL, PYTHON
from neighbours import Neighbours
from pods import container, container_status, pod, wait_until_ready

pytestmark = pytest.mark.full

MIB = 1 << 20
WITHOUT_LIMITS = pytest.mark.parametrize(
    "resources", [{}, {"requests": {"cpu": "100m", "memory": "128Mi"}}],
    ids=["no_resources", "requests_only"])

SERVE_POSTGRESQL = "initdb --no-sync --locale=C && exec postgres -k /tmp -c jit=off -c fsync=off"
COUNT_WORDS = """
import collections, resource
words = [f"word-{number % 1000}" for number in range(5_000_000)]
print("counted", collections.Counter(words)["word-7"])
print("peak", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


@pytest.fixture(scope="module")
def agent(mesos_cluster):
    return mesos_cluster.nodes[0]


@pytest.fixture
def start(mesos_cluster, mesos_kube, agent):
    """Starts the pod "app" beside neighbours."""
    def start(image, script, restart_policy="Never", **fields):
        image.import_into(agent.docker)
        mesos_kube.create(pod("app", container(script, image=image.name, **fields),
                              restartPolicy=restart_policy,
                              nodeSelector={"kubernetes.io/hostname": agent.name}))

    with Neighbours(mesos_cluster, agent):
        yield start


def figures(kube):
    """The names and numbers that the pod printed, once it has succeeded."""
    status = wait_for("the pod to end", lambda: kube.get("pods", "app")["status"], timeout=300,
                      until=lambda status: status["phase"] in ("Succeeded", "Failed"))
    assert status["phase"] == "Succeeded", status["containerStatuses"][0]["state"]
    return {name: int(number)
            for name, number in map(str.split, kube.kubectl("logs", "app").stdout.splitlines())}


@WITHOUT_LIMITS
def test_postgresql_loads_and_serves_a_database(mesos_kube, start, resources):
    def run(*command):
        return mesos_kube.kubectl("exec", "app", "--", *command, timeout=300).stdout

    start(POSTGRESQL, SERVE_POSTGRESQL, "Always", resources=resources, readinessProbe={
        "exec": {"command": ["pg_isready"]}, "periodSeconds": 2, "timeoutSeconds": 30})
    wait_until_ready(mesos_kube, "app")
    run("pgbench", "-i", "-s", "10")
    assert "actually processed: 1000/1000" in run("pgbench", "--client=4", "--transactions=250")
    assert run("psql", "-Atc", "select count(*) from pgbench_accounts") == "1000000\n"

    assert container_status(mesos_kube.get("pods", "app"))["restartCount"] == 0
    # PostgreSQL outlives the death of one of its processes, with no restart of the container.
    assert "terminated by signal" not in mesos_kube.kubectl("logs", "app").stdout


@WITHOUT_LIMITS
def test_python_uses_far_more_than_it_requested(mesos_kube, start, resources):
    start(PYTHON, 'python3 -c "$PROGRAM"', resources=resources,
          env=[{"name": "PROGRAM", "value": COUNT_WORDS}])
    printed = figures(mesos_kube)
    assert printed["counted"] == 5000
    assert printed["peak"] > 300 * MIB


@WITHOUT_LIMITS
def test_a_jvm_without_a_limit_fills_a_large_heap(mesos_kube, start, resources):
    start(JVM, "java Heap 300", resources=resources)
    assert figures(mesos_kube)["filled"] == 300


def test_a_jvm_sizes_itself_by_its_limits(mesos_kube, start):
    start(JVM, "java -XX:MaxRAMPercentage=50 Heap 100", resources={
        "requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "384Mi"}})
    printed = figures(mesos_kube)
    assert (printed["memory"], printed["processors"], printed["filled"]) == (384 * MIB, 1, 100)
    assert 160 * MIB < printed["heap"] <= 192 * MIB
