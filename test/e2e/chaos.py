"""The faults of a chaos run, and an auditor that checks from outside."""

import collections
import contextlib
import itertools
import threading
import time
from pathlib import Path

from cluster import Process, binary, is_ready, memory_cgroup_of, minion_status, wait_for
from cluster.upgrades import another_program, roll, write_program
from cluster.waiting import NOT_YET

POD_UID = "io.kubernetes.pod.uid"
# Only a supervisor on trial is handed anything, so a minion that Mesos starts with this is sound.
CRASHES_ON_TRIAL = """#!/bin/sh
[ -z "$MINION_HANDOVER" ] || {{ sleep 1; kill -SEGV $$; }} &
exec {minion} "$@"
"""


def is_exiting(pid):
    """cgroup v1 shows a process that is exiting in the root cgroup."""
    flags = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[6]
    return int(flags) & 4  # PF_EXITING


class InterruptedStarts:
    """The containers that Docker had created, but not yet started, when their minion was killed.

    Mesos can miss these when it destroys the executor's cgroup (see docs/cgroups.md). They may run
    without a task until the node's next minion removes them, which it does before it runs a pod.
    """

    def __init__(self):
        self._lock = threading.Lock()
        self._containers = collections.defaultdict(dict)  # By node, then by id: the pod's UID.

    @contextlib.contextmanager
    def during_kill(self, node):
        with self._lock:
            started = {each["Id"] for each in node.docker.containers()
                       if each["State"] != "created"}
            yield
            self._containers[node.name].update(
                {each["Id"]: each["Labels"][POD_UID] for each in node.docker.containers()
                 if each["Id"] not in started})

    def forget_removed(self, node):
        with self._lock:
            known = self._containers[node.name]
            for id in known.keys() - {each["Id"] for each in node.docker.containers()}:
                del known[id]

    def ids(self, node):
        with self._lock:
            return set(self._containers[node.name])

    def pods(self):
        with self._lock:
            return {uid for known in self._containers.values() for uid in known.values()}


class FaultInjector:
    """Breaks one part at a time, and sometimes kills a process of Minion's meanwhile."""

    def __init__(self, cluster, replicas, kube, chance):
        self.cluster, self.replicas, self.kube, self.chance = cluster, replicas, kube, chance
        self.done = collections.Counter()
        # How many faults may have ended each pod's containers.
        self.excused = collections.Counter()
        self.interrupted = InterruptedStarts()
        self.partition_changes = 0  # It is odd while a node is cut off.
        self._program = binary("minion")

    def rounds(self):
        """Yields after each round, in which every kind of fault strikes once."""
        plane = self.cluster.control_plane
        kinds = {
            "executor": lambda node: self._kill_in_minion(node, "executor"),
            "proxy": lambda node: self._kill_in_minion(node, "proxy"),
            "supervisor": self._kill_supervisor,
            "scheduler": lambda _: self._restart(self._leader()),
            "master": lambda _: self._restart(self.cluster.master),
            "agent": lambda node: self._restart(self.cluster.agents[node.name]),
            "API server": lambda _: self._restart(plane.api_server),
            "etcd": lambda _: self._restart(plane.etcd),
            "controller manager": lambda _: self.restart_controller_manager(),
            "dockerd": self._restart_docker,
            "partition": self._partition,
            "upgrade": self._upgrade,
            "failed upgrade": lambda _: self._fail_to_upgrade()}
        while True:
            for kind in self.chance.sample(list(kinds), len(kinds)):
                node = self.chance.choice(self.cluster.nodes)
                print(time.strftime("%T", time.gmtime()), kind, node.name, flush=True)
                kinds[kind](node)
                self.done[kind] += 1
                time.sleep(self.chance.uniform(0, 4))
            yield

    def _outage(self, longest):
        time.sleep(self.chance.uniform(0, longest))
        if self.chance.random() < 0.3:
            self.done["executor, during another fault"] += self._try_to_kill(
                self.chance.choice(self.cluster.nodes), "executor")

    def _restart(self, daemon):
        daemon.kill()
        self._outage(5)
        daemon.start()

    def restart_controller_manager(self):
        """It exits if the API server is away for the first 10 s of its run, and nothing here would
        start it again. So the next fault waits until it has set up a new namespace."""
        self._restart(self.cluster.control_plane.controller_manager)
        self.cluster.control_plane.new_namespace()

    def _leader(self):
        with contextlib.suppress(*NOT_YET):
            lease = self.kube.in_namespace("kube-system").get("leases", "minion.default-scheduler")
            return [each for each in self.replicas
                    if f":{each.port}_" in lease["spec"]["holderIdentity"]][0]
        return self.replicas[0]

    def _partition(self, node):
        self.partition_changes += 1
        node.disconnect()
        self._outage(25)
        node.reconnect()
        self.partition_changes += 1

    def _release(self, program):
        for replica in self.replicas:
            replica.restart(f"--minion-path={program}")

    def _upgrade(self, node):
        """Another fault strikes during the first roll, which may therefore stop."""
        last, self._program = self._program, another_program(self.cluster.directory)
        self._release(self._program)
        if last != binary("minion"):
            last.unlink()
        first = self.cluster.hub.start("roll", *self.cluster.scheduler.command_line("roll"))
        self._outage(5)
        self._restart(self.chance.choice([self._leader(), self.cluster.agents[node.name]]))
        self.done["roll stopped by another fault"] += first.wait(300) != 0
        wait_for("a roll to succeed", lambda: roll(self.cluster),
                 until=lambda outcome: outcome.returncode == 0, timeout=300)

    def _fail_to_upgrade(self):
        script = CRASHES_ON_TRIAL.format(minion=binary("minion"))
        self._release(write_program(self.cluster.directory, script.encode()))
        wait_for("a roll to stop", lambda: roll(self.cluster), timeout=300, until=lambda outcome: (
            "killed by SIGSEGV" in outcome.stderr or outcome.returncode == 0))
        self._release(self._program)

    def _restart_docker(self, node):
        """With live restore, Docker spares the containers that have finished starting."""
        settled = self._pods_on(node, is_ready)
        self._restart(node.docker.daemon)
        self.excused.update(self._pods_on(node) - settled)

    def _kill_supervisor(self, node):
        before = self._pods_on(node)
        wait_for("a supervisor to kill", lambda: minion_status(node))
        with self.interrupted.during_kill(node):
            self._kill_in_minion(node, None)
        self.excused.update(before | self._pods_on(node))

    def _pods_on(self, node, test=bool):
        pods = wait_for("the pods", lambda: [self.kube.list("pods")])[0]
        return {each["metadata"]["uid"] for each in pods
                if each["spec"].get("nodeName") == node.name and test(each)}

    def _kill_in_minion(self, node, name):
        wait_for(f"{name or 'a supervisor'} to kill", lambda: self._try_to_kill(node, name))

    @staticmethod
    def _try_to_kill(node, name):
        for instance in minion_status(node):
            pids = {each["name"]: each["pid"] for each in instance["processes"]}
            if victim := Process.find((pids.get(name) if name else instance["pid"]) or 0):
                victim.kill()
                return True
        return False


class Auditor:
    """Compares Docker, the Mesos agents, the API server and the pods' files, once a second."""

    def __init__(self, cluster, kube, runs, interrupted):
        self.cluster, self.kube, self.runs, self.interrupted = cluster, kube, runs, interrupted
        self.complaints = []
        self.audits = 0
        self.pods = {}  # As each was last seen.
        self.out_of_memory = set()  # The UIDs of the pods that were seen with such a container.
        self._final_sizes = {}

    def watch(self, stop):
        while not stop.wait(1):
            with contextlib.suppress(*NOT_YET):
                self._note_deletions()
            for node in self.cluster.nodes:
                with contextlib.suppress(*NOT_YET):
                    self._audit(node)
                    self._audit_the_master(node)

    def verdict(self, excused):
        found = list(self.complaints)
        for uid, size in self._final_sizes.items():
            if self._size(uid) != size:
                found.append(f"{self._name(uid)} ran after its deletion")
        for uid, seen in self.pods.items():
            deleted = "deletionTimestamp" in seen["metadata"]
            if seen["status"]["phase"] == "Failed" and not deleted and uid not in excused:
                found.append(f"{self._name(uid)} failed: {seen['status']}")
        for path in self.runs.iterdir():
            turns = [run for run, _ in itertools.groupby(path.read_text().split())]
            if len(turns) > len(set(turns)):
                found.append(f"{self._name(path.name)} ran twice at once")
            elif len(turns) - 1 > (
                    0 if self._name(path.name).startswith("job") else excused[path.name]):
                found.append(f"{self._name(path.name)} was restarted")
        return found

    def _name(self, uid):
        return f"{self.pods[uid]['metadata']['name']} ({uid})" if uid in self.pods else uid

    def _size(self, uid):
        return (self.runs / uid).stat().st_size if (self.runs / uid).exists() else 0

    def _note_deletions(self):
        present = {each["metadata"]["uid"]: each for each in self.kube.list("pods")}
        for uid in self.pods.keys() - present.keys() - self.interrupted.pods():
            self._final_sizes.setdefault(uid, self._size(uid))
        self.pods.update(present)
        self.out_of_memory.update(
            uid for uid, seen in present.items() if "OOMKilled" in str(seen["status"]))

    def _audit(self, node):
        """A container that runs both before and after the agent is asked for its tasks must
        have a task in the answer, and be in the cgroup of that task's executor."""
        self.interrupted.forget_removed(node)
        agent = self.cluster.agents[node.name]
        running = node.docker.containers(stopped=False)
        before = {each["Id"]: each["Labels"][POD_UID] for each in running}
        instances = {each["Labels"]["minion.instance"] for each in running}
        pids = {id: node.docker.inspect(id)["State"]["Pid"] for id in before}
        state = node.http(f"{agent.url}/state", timeout=5).json()
        tasks = {task["id"].split(".")[1]: executor["container"]
                 for framework in state["frameworks"] for executor in framework["executors"]
                 for task in executor["tasks"] if task["id"].startswith("pod.")}
        # Once a second minion has a container here, it should have removed the first one's.
        awaiting_removal = self.interrupted.ids(node) if len(instances) == 1 else set()
        for id, uid in before.items():
            # Docker goes on listing a container for a moment after its end.
            if not Process.find(pids[id]):
                continue
            cgroup = memory_cgroup_of(pids[id])
            held = agent.cgroup.path / tasks.get(uid, "no task") in cgroup.parents
            if not held and id not in awaiting_removal and not is_exiting(pids[id]):
                self.complaints.append(
                    f"at {time.strftime('%T', time.gmtime())} Mesos does not account for "
                    f"{self._name(uid)}, in {cgroup}; its task's container is {tasks.get(uid)}")
        self.audits += 1

    def _audit_the_master(self, node):
        """If the master lists an agent as active, it must know the task of each pod there."""
        def running():
            return {each["Labels"][POD_UID] for each in node.docker.containers(stopped=False)
                    if Process.find(node.docker.inspect(each["Id"])["State"]["Pid"])}

        before = running()
        state = self.cluster.master.call("GET_STATE")["get_state"]
        if not any(each.get("active") and each["agent_info"]["hostname"] == node.name
                   for each in state["get_agents"].get("agents", [])):
            return
        tasks = [task["task_id"]["value"] for task in state["get_tasks"].get("tasks", [])]
        known = {task.split(".")[1] for task in tasks if task.startswith("pod.")}
        for uid in (before - known - self.interrupted.pods()) & running():
            self.complaints.append(f"at {time.strftime('%T', time.gmtime())} the master has no "
                                   f"task for {self._name(uid)}")
