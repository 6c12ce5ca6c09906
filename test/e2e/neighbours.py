"""Bystanders on an agent, for the tests that show that one pod harms no other.

    with Neighbours(cluster, cluster.nodes[0]):
        ...  # Do the harm.

Leaving the block asserts that the neighbours kept their processes and still make progress.
"""

import contextlib
import secrets
from pathlib import Path

from cluster import HttpError, Process, minion_status, wait_for
from cluster.mesos import SECOND_FRAMEWORK_PREFIX
from framework_client import TERMINAL, FrameworkClient, scalars
from pods import container, container_id, container_status, pod, wait_until_ready

# Each turn starts a process and writes a file, so it needs a pid and some memory but little CPU.
COUNT = "n=0; while :; do n=$((n + 1)); echo $n >{file}; sleep 0.2; done"
BUSY_POD = "trap 'exit 0' TERM; head -c 8m /dev/zero >/dev/shm/ballast; " + COUNT.format(
    file="/dev/shm/count")


class SecondFramework(FrameworkClient):
    """Another tenant of Mesos, which runs commands. It takes offers only during `run`."""

    def __init__(self, master):
        self._wanted_agent = None
        super().__init__(master, {"name": "second", "failover_timeout": 3600},
                         suppressed_roles=["*"])

    def run(self, agent, script="exec sleep 86400", *, cpus=0.1, mem=32):
        """Returns the task's id once it runs. Mesos adds 0.1 cpus and 32 MB for its executor."""
        task = f"{SECOND_FRAMEWORK_PREFIX}{secrets.token_hex(4)}"
        self._wanted_agent = {"value": agent.id}
        self._call("REVIVE")
        offers = wait_for(f"offers of {cpus} cpus and {mem} MB", lambda: list(self._offers),
                          until=lambda held: total(held, "cpus") >= cpus
                          and total(held, "mem") >= mem)
        info = {"name": task, "task_id": {"value": task}, "agent_id": self._wanted_agent,
                "resources": scalars(cpus, mem), "command": {"shell": True, "value": script}}
        self._call("SUPPRESS")
        self._wanted_agent = None
        self._launch(offers, info)
        state = wait_for(f"{task} to run", lambda: self._state(task),
                         until=lambda state: state in TERMINAL | {"TASK_RUNNING", "TASK_ERROR"})
        assert state == "TASK_RUNNING"
        late, self._offers = [offer for offer in self._offers if offer not in offers], []
        self._decline(late)
        return task

    def kill(self, task):
        self._call("KILL", task_id={"value": task})
        wait_for(f"{task} to end", lambda: self._state(task), until=TERMINAL.__contains__)

    def _decline(self, offers):
        if offers:
            self._call("DECLINE", offer_ids=[offer["id"] for offer in offers],
                       filters={"refuse_seconds": 5})

    def _state(self, task):
        return self.updates(task)[-1]["state"]

    def _offered(self, offers):
        wanted = self._wanted_agent
        self._offers += [offer for offer in offers if offer["agent_id"] == wanted]
        self._decline([offer for offer in offers if offer["agent_id"] != wanted])


def total(holders, name):
    """The sum of a scalar resource over offers or tasks."""
    return sum(resource["scalar"]["value"] for holder in holders
               for resource in holder["resources"] if resource["name"] == name)


class Neighbours:
    """A busy Guaranteed pod in a namespace of its own, and a second framework's task.

    The cluster needs its scheduler. On a node without a Mesos agent there is only the pod.
    `restartable` names the minion's processes that the test itself ends, such as "proxy".
    """

    def __init__(self, cluster, node, *, restartable=()):
        self.node = node
        self.framework = None
        self._cluster = cluster
        self._restartable = restartable
        self._processes = {}
        self._counters = {}

    def __enter__(self):
        self.kube = self._cluster.control_plane.new_namespace()
        try:
            if self.node.name in self._cluster.agents:
                self._start_task()
            self._start_pod()
            self._processes.update(wait_for("the minion's processes", self._minion_processes))
        except BaseException:
            self._remove()
            raise
        return self

    def __exit__(self, kind, *_):
        try:
            if kind is None:
                self.assert_unharmed()
                self.kube.delete("pods", "neighbour", grace=1)
                self.kube.wait_until_gone("pods", "neighbour")
        finally:
            self._remove()

    def assert_unharmed(self):
        self._assert_alive()
        for name, file in self._counters.items():
            before = read_count(name, file)
            wait_for(f"{name} to make progress", lambda: read_count(name, file) > before,
                     timeout=30)
        self._assert_alive()
        neighbour = self.kube.get("pods", "neighbour")
        assert "deletionTimestamp" not in neighbour["metadata"], neighbour
        assert neighbour["status"]["phase"] == "Running", neighbour["status"]
        assert container_status(neighbour)["restartCount"] == 0, neighbour["status"]

    def _assert_alive(self):
        ended = [name for name, process in self._processes.items() if not process.alive]
        assert not ended, f"on {self.node.name}, these lost their processes: {', '.join(ended)}"

    def _start_task(self):
        file = self.node.run_dir / f"count-{self.kube.namespace}"
        pid_file = file.with_suffix(".pid")
        self.framework = SecondFramework(self._cluster.master)
        self.framework.run(self._cluster.agents[self.node.name],
                           f"echo $$ >{pid_file}; {COUNT.format(file=file)}")
        read_count("the second framework's task", file)
        self._watch("the second framework's task", int(pid_file.read_text()), file)

    def _start_pod(self):
        resources = {"limits": {"cpu": "100m", "memory": "32Mi"}}
        self.kube.create(pod("neighbour", container(BUSY_POD, resources=resources),
                             nodeName=self.node.name))
        running = wait_until_ready(self.kube, "neighbour")
        pid = self.node.docker.inspect(container_id(running))["State"]["Pid"]
        self._watch("the neighbour pod", pid, Path(f"/proc/{pid}/root/dev/shm/count"))

    def _watch(self, name, pid, counter):
        read_count(name, counter)
        self._processes[name] = Process.find(pid)
        self._counters[name] = counter

    def _minion_processes(self):
        found = {}
        for instance in minion_status(self.node):
            for process in [{"name": "supervisor", "pid": instance["pid"]}, *instance["processes"]]:
                if process["name"] not in self._restartable and process.get("pid"):
                    found[f"the minion's {process['name']}"] = Process.find(process["pid"])
        assert all(found.values())
        return found

    def _remove(self):
        if self.framework:
            self.framework.close()
        with contextlib.suppress(OSError, HttpError):
            self.kube.delete("namespaces", self.kube.namespace)


def read_count(name, file):
    """The file is empty for a moment in each turn."""
    return int(wait_for(f"the count of {name}", file.read_text, timeout=30))
