"""A Mesos framework that does only what a test tells it to, in place of minion-scheduler."""

import base64
import json
import secrets

from cluster import binary, wait_for
from framework_client import TERMINAL, FrameworkClient, scalars


def decoded(status):
    return json.loads(base64.b64decode(status["data"]))


class ManualFramework(FrameworkClient):
    def __init__(self, master, node):
        super().__init__(master, {"name": "manual"})
        self._node = node
        self.executor = None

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
        self._launch(offers, info)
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
