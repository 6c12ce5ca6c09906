"""The quickstart's application: starting it on a cluster, and showing it at work."""

import subprocess
from functools import partial

from .cluster import Cluster
from .commands import REPOSITORY, clean_environment
from .console import section, step, table
from .dns import start_dns
from .errors import ClusterError
from .kube import Kube, is_ready
from .minion import binary, minion_status
from .node import Node
from .relay import start_relay
from .waiting import wait_for
from .web import Json

_EXAMPLES = REPOSITORY / "docs" / "examples"
GUESTBOOK = _EXAMPLES / "guestbook"
STATIC_PODS = _EXAMPLES / "quickstart" / "static-pods"
_STATIC_POD_NAME = "clock"


def run_demo(cluster: Cluster) -> str:
    """Returns the address at which a browser on this machine finds the guestbook."""
    kube = cluster.control_plane.admin
    with step("Starting CoreDNS as a pod"):
        start_dns(cluster)
    with step("Making the guestbook's images from Debian's packages"):
        for name in ("redis", "guestbook"):
            cluster.import_image(f"minion.test/{name}:1", image_files(name))
    with step("Applying the guestbook: 3 web servers, a Redis primary and 2 replicas"):
        kube.kubectl("apply", "--filename", GUESTBOOK)
    with step("Waiting for the pods and the static pod"):
        pods = _wait_for_pods(kube)
        # A minion, and with it the proxy and the static pod, runs only where there is a task.
        nodes = [cluster.node(name) for name in sorted({pod["spec"]["nodeName"] for pod in pods})]
        for node in nodes:
            wait_for(f"the static pod to run on {node.name}", partial(minion_status, node),
                     until=_static_pod_runs)
        wait_for("Mesos to see the tasks running", cluster.master.tasks,
                 until=lambda tasks: all(task["state"] == "TASK_RUNNING" for task in tasks))
    with step("Signing the guestbook through its Service"):
        service = kube.get("services", "frontend")["spec"]
        url = f"http://{service['clusterIP']}/"
        reply = _sign(nodes[0], url, "Hello from the quickstart")
        port = start_relay(cluster.hub, nodes[0].address, service["ports"][0]["nodePort"])

    section("Pods (kubectl get pods -o wide)", kube.kubectl("get", "pods", "-o", "wide").stdout)
    section("Their Mesos tasks", _task_table(cluster))
    section(f"A reply through the Service's cluster IP ({url} from {nodes[0].name})", reply)
    for node in nodes:
        section(f"minion status on {node.name}", _healthy_status(node))
    return f"http://127.0.0.1:{port}/"


def image_files(name: str) -> bytes:
    made = subprocess.run([GUESTBOOK / "make-image", name], capture_output=True,
                          env=clean_environment())
    if made.returncode != 0:
        raise ClusterError(made.stderr.decode(errors="replace").strip())
    return made.stdout


def _wait_for_pods(kube: Kube) -> list[Json]:
    everywhere = kube.in_namespace("")
    replicas = sum(each["spec"]["replicas"] for each in everywhere.list("deployments"))

    def ready_pods() -> list[Json]:
        pods = everywhere.list("pods", labels="pod-template-hash")
        ready = [pod for pod in pods if is_ready(pod)]
        if len(ready) < replicas:
            warnings = everywhere.list("events", fields="type=Warning")
            raise LookupError("\n".join([
                f"{len(ready)} of {replicas} are ready",
                *(f"{pod['metadata']['name']} is {pod['status']['phase']}" for pod in pods),
                *(f"{event['involvedObject']['name']}: {event['message']}" for event in warnings)]))
        return ready

    return wait_for("the pods of CoreDNS and the guestbook", ready_pods, timeout=180)


def _sign(node: Node, url: str, message: str) -> str:
    """Returns the page, once a replica has the entry."""
    page = partial(node.http, url, timeout=10)
    wait_for(f"a reply from {url}", page)
    wait_for(f"{url} to take an entry", partial(page, "POST", f"message={message}".encode()))
    return wait_for(f"{url} to show the entry", lambda: page().text,
                    until=lambda text: message in text)


def _static_pod_runs(instances: list[Json]) -> bool:
    return any(pod["name"].startswith(_STATIC_POD_NAME) and pod["phase"] == "Running"
               for instance in instances for pod in instance["pods"])


def _healthy_status(node: Node) -> str:
    status = partial(node.run, binary("minion"), "status", f"--runtime-dir={node.runtime_dir}",
                     check=False)
    return wait_for(f"the minion on {node.name} to be healthy", status,
                    until=lambda result: result.returncode == 0).stdout


def _task_table(cluster: Cluster) -> str:
    hosts = {agent.id: name for name, agent in cluster.agents.items()}
    rows = []
    for task in cluster.master.tasks():
        def total(name: str) -> float:
            return sum(float(resource["scalar"]["value"]) for resource in task["resources"]
                       if resource["name"] == name)

        rows.append([task["name"], task["state"], hosts[task["agent_id"]["value"]],
                     f"{total('cpus'):g}", f"{total('mem'):g} MiB"])
    return table([["NAME", "STATE", "AGENT", "CPUS", "MEMORY"], *sorted(rows)])
