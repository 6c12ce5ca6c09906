"""The quickstart's application: starting it on a cluster, and showing it at work."""

from functools import partial

from .cluster import Cluster
from .commands import REPOSITORY
from .console import section, step, table
from .kube import Kube, is_ready
from .minion import binary, minion_status
from .node import Node
from .waiting import wait_for
from .web import Json

_EXAMPLES = REPOSITORY / "docs" / "examples" / "quickstart"
STATIC_PODS = _EXAMPLES / "static-pods"
_STATIC_POD_NAME = "clock"


def run_demo(cluster: Cluster) -> None:
    kube = cluster.control_plane.admin
    with step("Applying a Deployment of web servers, with a Service"):
        kube.kubectl("apply", "--filename", _EXAMPLES / "web.yaml")
    with step("Waiting for the pods and the static pod"):
        pods = _wait_for_web_pods(kube)
        # A minion, and with it the proxy and the static pod, runs only where there is a task.
        nodes = [cluster.node(name) for name in sorted({pod["spec"]["nodeName"] for pod in pods})]
        for node in nodes:
            wait_for(f"the static pod to run on {node.name}", partial(minion_status, node),
                     until=_static_pod_runs)
        wait_for("Mesos to see the tasks running", cluster.master.tasks,
                 until=lambda tasks: all(task["state"] == "TASK_RUNNING" for task in tasks))
    with step("Calling the Service"):
        url = f"http://{kube.get('services', 'web')['spec']['clusterIP']}/"
        reply = wait_for(f"a reply from {url}", partial(nodes[0].http, url, timeout=3))

    section("Pods (kubectl get pods -o wide)", kube.kubectl("get", "pods", "-o", "wide").stdout)
    section("Their Mesos tasks", _task_table(cluster))
    section(f"A reply through the Service's cluster IP ({url} from {nodes[0].name})", reply.text)
    for node in nodes:
        section(f"minion status on {node.name}", _healthy_status(node))


def _wait_for_web_pods(kube: Kube) -> list[Json]:
    replicas = kube.get("deployments", "web")["spec"]["replicas"]

    def ready_pods() -> list[Json]:
        pods = kube.list("pods", labels="app=web")
        ready = [pod for pod in pods if is_ready(pod)]
        if len(ready) < replicas:
            warnings = kube.list("events", fields="type=Warning")
            raise LookupError("\n".join([
                f"{len(ready)} of {replicas} are ready",
                *(f"{pod['metadata']['name']} is {pod['status']['phase']}" for pod in pods),
                *(f"{event['involvedObject']['name']}: {event['message']}" for event in warnings)]))
        return ready

    return wait_for("the web pods", ready_pods, timeout=180)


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

        ports = [str(port) for resource in task["resources"] if resource["name"] == "ports"
                 for span in resource["ranges"]["range"]
                 for port in range(span["begin"], span["end"] + 1)]
        rows.append([task["name"], task["state"], hosts[task["agent_id"]["value"]],
                     f"{total('cpus'):g}", f"{total('mem'):g} MiB", ",".join(ports)])
    return table([["NAME", "STATE", "AGENT", "CPUS", "MEMORY", "PORTS"], *sorted(rows)])
