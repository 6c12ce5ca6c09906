"""The pods of a chaos run, and the churn that creates, resizes and deletes them."""

import contextlib
import itertools

from cluster.waiting import NOT_YET
from pods import container, holding, pod
from scheduling import HOSTNAME

OPEN_PORT, CLOSED_PORT = 8080, 8081  # As the run's NetworkPolicy has them.
# Each run of a container appends a random id of its own to its pod's file every second. All nodes
# share the directory, so the file shows whether the pod was restarted or ran twice at once.
SIGN = ("trap 'exit 0' TERM; read run </proc/sys/kernel/random/uuid; "
        f"httpd -p {CLOSED_PORT} -h /www; httpd -p {OPEN_PORT} -h /www;{{first}}"
        "\nfor i in $(seq {beats}); do echo $run >>/runs/$POD; sleep 1 & wait $!; done")
# In MiB. Both are above the default request. A pod that loses this memory ends, and so is noticed.
GROWN = 100
BURST = holding(150, until="true") + " || exit 1"
GROW = f"{{ {holding(GROWN)}; kill $$; }} &"

MISBEHAVIOUR = {
    "hog": "exec dd if=/dev/zero of=/dev/null bs=200M count=1",
    # The pod's /dev/shm outlasts each run, and the third run's file no longer fits in its limit.
    "litterer": "exec dd if=/dev/zero of=$(mktemp -p /dev/shm) bs=1M count=12"}


def signing_pod(name, runs, beats=9999, first="", resources=None, **spec):
    return pod(
        name,
        container(
            SIGN.format(beats=beats, first=first), ports=[{"containerPort": 8080}],
            env=[{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}],
            resources=resources,
            volumeMounts=[{"name": "runs", "mountPath": "/runs"},
                          {"name": "tmp", "mountPath": "/tmp"}]),
        volumes=[{"name": "runs", "hostPath": {"path": str(runs)}},
                 {"name": "tmp", "emptyDir": {}}], terminationGracePeriodSeconds=3, **spec)


def size(step):
    amounts = {"cpu": f"{100 * step}m", "memory": f"{32 * step}Mi"}
    return {"requests": amounts, "limits": amounts}


def steady_pods(node, runs):
    """Nobody deletes these, and nothing would replace them."""
    def on_node(**labels):
        return {"nodeSelector": {HOSTNAME: node.name},
                "metadata": {"labels": {"steady": "", **labels}}}

    return [signing_pod(f"grower-{node.name}", runs, first=GROW, **on_node()),
            signing_pod(f"resized-{node.name}", runs, resources=size(2), **on_node(resized="")),
            *(pod(f"{kind}-{node.name}", container(script, resources=size(1)),
                  **on_node(misbehaves="")) for kind, script in MISBEHAVIOUR.items())]


def misbehaves(seen):
    return "misbehaves" in seen["metadata"].get("labels", {})


def churn(kube, runs, chance, stop):
    for number in itertools.count():
        if stop.wait(chance.uniform(0, 3)):
            return
        with contextlib.suppress(*NOT_YET):
            pods, dice = kube.list("pods", labels="!steady"), chance.random()
            for each in pods:
                if each["status"]["phase"] in ("Succeeded", "Failed"):
                    kube.delete("pods", each["metadata"]["name"])
            if dice < 0.2:
                kube.patch("deployments", "web", {"spec": {"replicas": chance.randint(1, 5)}})
            elif dice < 0.4:
                name = chance.choice(kube.list("pods", labels="resized"))["metadata"]["name"]
                kube.patch("pods", f"{name}/resize", {"spec": {"containers": [
                    {"name": "main", "resources": size(chance.randint(1, 8))}]}})
            elif dice < 0.5 and len(pods) < 12:
                kube.create(signing_pod(f"grower-{number}", runs, first=GROW))
            elif dice < 0.75 and len(pods) < 12:
                kube.create(signing_pod(f"job-{number}", runs, chance.randint(1, 8),
                                        chance.choice(["", BURST]), restartPolicy="Never"))
            else:
                kube.delete("pods", chance.choice(pods)["metadata"]["name"])
