"""What a case works with: a namespace, and handles on the pods that it starts there."""

import json
import ssl
import time
from datetime import datetime

from cluster import is_ready, wait_for
from pods import container, container_status, pod

TIMEOUT = 150
# A pod with this finalizer can still be read after its node has finished deleting it.
KEPT = {"finalizers": ["minion.test/kept"]}


def idle_after(script, on_term="exit 0"):
    """A script that runs another, and then waits to be stopped."""
    return f"trap '{on_term}' TERM; {script}; while :; do sleep 3600 & wait; done"


def mounted(*names, **fields):
    """Container fields that mount each volume at /NAME."""
    return {"volumeMounts": [{"name": name, "mountPath": f"/{name}", **fields} for name in names]}


def volume(name, **source):
    return {"name": name, **(source or {"emptyDir": {}})}


def shell(script):
    """The action of a probe or a hook."""
    return {"exec": {"command": ["sh", "-c", script]}}


def condition(seen, kind):
    return {entry["type"]: entry for entry in seen["status"]["conditions"]}[kind]


def verdict(seen, kind):
    """A condition's status, reason and message."""
    return tuple(condition(seen, kind).get(key) for key in ("status", "reason", "message"))


def seconds_between(earlier, later):
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


class Pod:
    """A pod's recorded states. Each wait starts at the state that ended the previous wait."""

    def __init__(self, kube, history, created):
        self.name = created["metadata"]["name"]
        self.uid = created["metadata"]["uid"]
        self._kube = kube
        self._history = history
        self._position = 0

    @property
    def states(self):
        return list(self._history.states(self.uid))

    @property
    def events(self):
        return list(self._history.events(self.uid))

    def now(self):
        return self._kube.get("pods", self.name)

    def reaches(self, description, holds, timeout=TIMEOUT):
        def find():
            for position, seen in list(enumerate(self.states))[self._position:]:
                try:
                    if holds(seen):
                        self._position = position
                        return seen
                except LookupError:
                    continue
            return None

        return self._history.wait(self.uid, f"pod {self.name} {description}", find, timeout)

    def phase(self, wanted):
        seen = self.reaches(f"to be {wanted}",
                            lambda seen: seen["status"]["phase"] in (wanted, "Succeeded", "Failed"))
        assert seen["status"]["phase"] == wanted
        return seen

    def ready(self):
        return self.reaches("to be ready", is_ready)

    def unready(self):
        return self.reaches("not to be ready",
                            lambda seen: condition(seen, "Ready")["status"] == "False")

    def gone(self):
        return self.reaches("to be gone", lambda seen: seen["gone"])

    def container(self, description, holds, name="main"):
        """Waits for a container's status, and returns it."""
        return container_status(self.reaches(f"to have {name} {description}", lambda seen: holds(
            container_status(seen, name))), name)

    def running(self, name="main", restarts=0):
        return self.container(f"running after {restarts} restarts", lambda status: (
            status["state"]["running"] and status["restartCount"] == restarts), name)

    def waiting(self, reason, name="main"):
        """Returns the message."""
        status = self.container(f"waiting with {reason}",
                                lambda status: status["state"]["waiting"]["reason"] == reason, name)
        return status["state"]["waiting"].get("message")

    def backing_off(self, name="main", restarts=1):
        """Returns the status of a container in a crash loop, after at least so many restarts."""
        def nudge():
            # A kubelet shows the back-off only if it has cause to look at the pod during it.
            time.sleep(1)
            return container_status(
                self.patch({"metadata": {"annotations": {"nudge": str(time.time())}}}), name)

        return wait_for(f"{name} to back off", nudge, timeout=TIMEOUT, until=lambda status: (
            status["state"]["waiting"]["reason"] == "CrashLoopBackOff"
            and status["restartCount"] >= restarts))

    def terminated(self, name="main"):
        status = self.container("terminated", lambda status: status["state"]["terminated"], name)
        return status["state"]["terminated"]

    def event_where(self, description, holds):
        return self._history.wait(self.uid, f"an event about {self.name}: {description}",
                                  lambda: next(filter(holds, self.events), None), TIMEOUT)

    def event(self, reason, containing=""):
        return self.event_where(f"{reason} with {containing!r}", lambda event: (
            event["reason"] == reason and containing in event["message"]))

    def warning(self, reason, containing=""):
        """Returns the message."""
        event = self.event(reason, containing)
        assert event["type"] == "Warning"
        return event["message"]

    def logs(self, name="main"):
        return self._kube.request("GET", self._kube.path("pods", f"{self.name}/log"),
                                  query={"container": name}).text

    def output(self, name="main"):
        """The lines that a container printed, once the pod has succeeded."""
        self.phase("Succeeded")
        return self.logs(name).splitlines()

    def run(self, script, name="main"):
        return self._kube.kubectl("exec", self.name, "-c", name, "--", "sh", "-c", script).stdout

    def row(self):
        """READY, STATUS and RESTARTS, as `kubectl get` shows them."""
        return self._kube.kubectl("get", "pod", self.name, "--no-headers").stdout.split()[1:4]

    def patch(self, patch, subresource=""):
        return self._kube.patch("pods", f"{self.name}/{subresource}".rstrip("/"), patch)

    def delete(self, grace=None):
        return self._kube.delete("pods", self.name, grace=grace)

    def describe(self):
        status = json.dumps(self.states[-1]["status"]) if self.states else "was never seen"
        return "\n".join([f"pod {self.name}: {status}", *(
            f"  {event.get('type')} {event['reason']}: {event['message']}"
            for event in self.events)])


class Case:
    """`host_dir` is a path on the node that does not exist yet, and is this case's alone."""

    def __init__(self, testbed):
        self.kube = testbed.control_plane.new_namespace("case")
        self.namespace = self.kube.namespace
        self.on_kubelet = testbed.on_kubelet
        self.node_name = testbed.node.name
        self.node_address = testbed.node.address
        self.host_dir = str(testbed.node.directory / "host-paths" / self.namespace)
        self.registry = testbed.registry
        self.providers = testbed.providers
        self.hub = testbed.cluster.hub
        self.control_plane = testbed.control_plane
        self._history = testbed.history
        self._pods = []

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        if error:
            error.add_note("\n".join(started.describe() for started in self._pods))
        self.kube.delete("pods", grace=1)

    def start(self, *containers, name="test", **spec):
        created = self.kube.create(pod(name, *containers, nodeName=self.node_name, **spec))
        self._pods.append(Pod(self.kube, self._history, created))
        return self._pods[-1]

    def once(self, *containers, **spec):
        return self.start(*containers, restartPolicy="Never", **spec)

    def output(self, *containers, **spec):
        return self.once(*containers, **spec).output()

    def serving(self, **fields):
        """A ready pod that answers "hello" on port 8080."""
        server = self.start(container(idle_after("httpd -p 8080 -h /www"), readinessProbe={
            "tcpSocket": {"port": 8080}, "periodSeconds": 1}, **fields), name="server")
        server.ready()
        return server

    def tls_to_node(self, user):
        """For a client of the node's API, whose own certificate may be self-signed."""
        authority = self.control_plane.credentials.authority
        context = authority.issue(user).tls() if user else ssl.create_default_context()
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return context

    def create(self, kind, name, **fields):
        return self.kube.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": name},
                                 **fields})

    def config_map(self, name, **data):
        return self.create("ConfigMap", name, data=data)

    def secret(self, name, **data):
        return self.create("Secret", name, stringData=data)
