"""A Mesos framework that does only what a test tells it to, in place of minion-scheduler."""

import base64
import contextlib
import http.client
import json
import secrets
import socket
import threading

from cluster import binary, wait_for

TERMINAL = {"TASK_FINISHED", "TASK_FAILED", "TASK_KILLED", "TASK_DROPPED", "TASK_GONE"}


def scalars(cpus, mem):
    return [{"name": name, "type": "SCALAR", "scalar": {"value": value}}
            for name, value in (("cpus", cpus), ("mem", mem))]


def decoded(status):
    return json.loads(base64.b64decode(status["data"]))


class ManualFramework:
    """Acknowledges every update, and keeps them."""

    def __init__(self, master, node):
        self._master = master
        self._node = node
        self._offers = []
        self._updates = []
        self.failures = []
        self.executor = None
        self._connection = http.client.HTTPConnection(master.address)
        address, port = master.address.split(":")
        self._socket = self._connection.sock = master.host.connect(address, int(port))
        self._socket.settimeout(None)
        info = {"user": "root", "name": "manual", "checkpoint": True, "roles": ["*"],
                "capabilities": [{"type": "MULTI_ROLE"}, {"type": "PARTITION_AWARE"}]}
        self._connection.request(
            "POST", "/api/v1/scheduler",
            json.dumps({"type": "SUBSCRIBE", "subscribe": {"framework_info": info}}),
            {"Content-Type": "application/json", "Accept": "application/json"})
        self._stream = self._connection.getresponse()
        self._id = self._next_event()["subscribed"]["framework_id"]
        self._reader = threading.Thread(target=self._follow)
        self._reader.start()

    def close(self):
        self._call("TEARDOWN")
        self._socket.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._connection.close()

    def offered_agents(self):
        return {offer["agent_id"]["value"] for offer in self._offers}

    def use_executor(self, *flags, grace=45, data=b""):
        """Later launches go to a new executor with these settings."""
        self.executor = {
            "executor_id": {"value": f"minion-{secrets.token_hex(4)}"}, "framework_id": self._id,
            "command": {"shell": False, "value": str(binary("minion")),
                        "arguments": ["minion", "run", "--run-proxy=false", *flags]},
            "resources": scalars(0.25, 1024), "data": base64.b64encode(data).decode(),
            "shutdown_grace_period": {"nanoseconds": grace * 10**9}}

    def launch(self, pod, data=None):
        """Launches a task for a pod, which need not exist, and returns the task's id."""
        meta = pod["metadata"]
        task = f"pod.{meta['uid']}.{secrets.token_hex(6)}"
        data = data or json.dumps({
            "version": 1, "pod": {key: meta[key] for key in ("uid", "namespace", "name")},
            "node": {"name": self._node.name, "ip": self._node.address}, "offer": "", "ports": [],
            "defaultLimits": {"millicpu": 250, "bytes": 64 << 20}}).encode()
        wait_for("an offer", lambda: self._offers)
        offers = [self._offers.pop() for _ in list(self._offers)]
        self._agent_id = offers[0]["agent_id"]
        info = {"name": meta["name"], "task_id": {"value": task}, "agent_id": self._agent_id,
                "resources": scalars(0.25, 68), "executor": self.executor,
                "data": base64.b64encode(data).decode()}
        self._call("ACCEPT", offer_ids=[offer["id"] for offer in offers],
                   operations=[{"type": "LAUNCH", "launch": {"task_infos": [info]}}],
                   filters={"refuse_seconds": 0})
        return task

    def bind(self, kube, pod, task):
        name = pod["metadata"]["name"]
        kube.request("POST", kube.path("pods", f"{name}/binding"), {
            "apiVersion": "v1", "kind": "Binding", "target": {"name": self._node.name},
            "metadata": {"name": name, "annotations": {"k8s.mesosphere.io/taskId": task}}})

    def run(self, kube, manifest):
        """Creates the pod and takes it as far as TASK_RUNNING. Returns the task's id."""
        pod = kube.create(manifest)
        task = self.launch(pod)
        self.wait_for(task, "TASK_STARTING")
        self.bind(kube, pod, task)
        self.wait_for(task, "TASK_RUNNING")
        return task

    def kill(self, task, grace=None):
        policy = {} if grace is None else {
            "kill_policy": {"grace_period": {"nanoseconds": grace * 10**9}}}
        self._call("KILL", task_id={"value": task}, **policy)

    def shut_down(self):
        self._call("SHUTDOWN", executor_id=self.executor["executor_id"], agent_id=self._agent_id)

    def updates(self, task):
        return [status for status in self._updates if status["task_id"]["value"] == task]

    def wait_for(self, task, state):
        """Fails at once if the task ends in another state."""
        updates = wait_for(
            f"{task} to be {state}", lambda: self.updates(task),
            until=lambda seen: any(status["state"] in TERMINAL | {state} for status in seen))
        found = [status for status in updates if status["state"] == state]
        assert found, updates
        return found[0]

    def wait_for_exit(self):
        """The executor's wait status."""
        return wait_for("the executor to end", lambda: [
            failure for failure in self.failures
            if failure.get("executor_id") == self.executor["executor_id"]])[0]["status"]

    def _call(self, kind, **body):
        self._master.host.http(
            f"{self._master.url}/api/v1/scheduler", "POST",
            {"type": kind, "framework_id": self._id, **({kind.lower(): body} if body else {})},
            headers={"Mesos-Stream-Id": self._stream.headers["Mesos-Stream-Id"]})

    def _next_event(self):
        return json.loads(self._stream.read(int(self._stream.readline())))

    def _follow(self):
        # The end of the stream, or a call that races with it, raises one of these.
        with contextlib.suppress(ValueError, OSError, http.client.HTTPException):
            while True:
                self._handle(self._next_event())

    def _handle(self, event):
        if event["type"] == "OFFERS":
            self._offers += event["offers"]["offers"]
        elif event["type"] == "RESCIND":
            self._offers[:] = [offer for offer in self._offers
                               if offer["id"] != event["rescind"]["offer_id"]]
        elif event["type"] == "FAILURE":
            self.failures.append(event["failure"])
        elif event["type"] == "UPDATE":
            status = event["update"]["status"]
            if "uuid" in status:
                self._call("ACKNOWLEDGE", **{key: status[key]
                                             for key in ("agent_id", "task_id", "uuid")})
            self._updates.append(status)
