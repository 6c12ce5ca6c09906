"""What Mesos holds for a pod or a minion, and pods whose use a test controls."""

import contextlib

from cluster import wait_for
from neighbours import SecondFramework, total
from pods import container, container_status, holding, pod
from scheduling import HOSTNAME

# It takes the memory while the file /tmp/up exists.
_ON_COMMAND = ("trap 'exit 0' TERM; while :; do until [ -e /tmp/up ]; do sleep 0.2; done; {}; "
               "echo freed; done & wait")
# In an extension task's id, in place of a pod's UID.
MINION = "minion"
POD_OVERHEAD = 4


def uid_of(manifest):
    return manifest["metadata"]["uid"]


def owner_of(task):
    """The second part of the id of a pod's task or an extension task."""
    return task["task_id"]["value"].partition(".")[2].partition(".")[0]


def extension_tasks(cluster, owner=None):
    """Those that have not ended: all of them, or one owner's."""
    return [task for task in cluster.master.tasks(everything=True)
            if task["task_id"]["value"].startswith("extension.")
            and owner in (None, owner_of(task))]


def ids_of(tasks):
    return {task["task_id"]["value"] for task in tasks}


def held_for(cluster, manifest):
    """The millicpu and MiB of the pod's running tasks."""
    tasks = [task for task in cluster.master.tasks(everything=True)
             if owner_of(task) == uid_of(manifest) and task["state"] == "TASK_RUNNING"]
    return round(total(tasks, "cpus") * 1000), round(total(tasks, "mem"))


def wait_until_held(cluster, manifest, mebibytes, timeout=30):
    return wait_for(f"Mesos to hold {mebibytes} MiB for {manifest['metadata']['name']}",
                    lambda: held_for(cluster, manifest)[1], until=lambda held: held >= mebibytes,
                    timeout=timeout)


@contextlib.contextmanager
def agent_filled(cluster, node, leaving=0):
    """A second framework holds all the agent's free memory, but for so many MiB."""
    agent = cluster.agents[node.name]
    [info] = (each["agent_info"] for each in cluster.master.agents()
              if each["agent_info"]["id"]["value"] == agent.id)
    executors = cluster.master.call("GET_EXECUTORS").get("get_executors", {}).get("executors", [])
    holders = [*(task for task in cluster.master.tasks(everything=True)
                 if task["agent_id"] == info["id"]),
               *(each["executor_info"] for each in executors if each["agent_id"] == info["id"])]
    with SecondFramework(cluster.master) as framework:
        framework.run(agent, mem=total([info], "mem") - total(holders, "mem") - leaving)
        yield


class GrowingPod:
    """Requests 32 MiB, has no limit, and uses `mebibytes` between `grow` and `shrink`.

    It uses `keeping` MiB more all the time.
    """

    def __init__(self, kube, node, name, mebibytes, keeping=0):
        self._kube, self.name = kube, name
        script = f"head -c {keeping}m /dev/zero >/dev/shm/kept; " + _ON_COMMAND.format(
            holding(mebibytes, until="while [ -e /tmp/up ]; do sleep 0.2; done"))
        self.manifest = kube.create(pod(
            name, container(script, resources={"requests": {"cpu": "100m", "memory": "32Mi"}}),
            nodeSelector={HOSTNAME: node.name}))
        self.uid = uid_of(self.manifest)
        kube.wait_for_phase(name)

    def grow(self):
        self._switch("touch", "holding")

    def shrink(self):
        self._switch("rm", "freed")

    def assert_unharmed(self, last_line):
        assert container_status(self._kube.get("pods", self.name))["restartCount"] == 0
        assert self._last_line() == last_line

    def _switch(self, command, answer):
        self._kube.kubectl("exec", self.name, "--", command, "/tmp/up")
        wait_for(f"{self.name} to say {answer}", self._last_line, until=answer.__eq__)

    def _last_line(self):
        return self._kube.request("GET", self._kube.path("pods", f"{self.name}/log"),
                                  query={"tailLines": 1}).text.strip()
