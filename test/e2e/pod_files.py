"""What the tests of pods' files share."""

from cluster import Process, is_ready, minion_status, wait_for
from pods import UNTIL_STOPPED, container, pod
from scheduling import task_id

DATA = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}


def diarist(name, **spec):
    """A pod whose init container and main container each add a line to a file in an emptyDir."""
    script = f"echo main >>/data/diary; cat /data/diary; {UNTIL_STOPPED}"
    return pod(name, container(script, **DATA),
               initContainers=[container("echo init >>/data/diary", name="init", **DATA)],
               volumes=[{"name": "data", "emptyDir": {}}], **spec)


def logs(kube, name, *flags):
    """What kubectl prints, or else why it failed."""
    result = kube.kubectl("logs", name, "--container=main", *flags, check=False)
    return result.stdout or result.stderr


def wait_for_logs(kube, name, expected, *flags):
    wait_for(f"the log of {name}", lambda: logs(kube, name, *flags), until=expected.__eq__)


def wait_for_runs(kube, name, count):
    """Waits until a diarist has run that often, and has all its lines."""
    wait_for_logs(kube, name, "init\nmain\n" * count)
    return wait_for(f"{name} to be ready", lambda: kube.get("pods", name), until=is_ready)


def wait_for_new_task(kube, before):
    return wait_for("a new task", lambda: kube.get("pods", before["metadata"]["name"]),
                    until=lambda seen: task_id(seen) != task_id(before))


def directories_of(node, manifest):
    return list(node.path(node.host_dir).glob(f"pods/*/{manifest['metadata']['uid']}"))


def kill_minion(node):
    """Kills the supervisor, so that Mesos kills the rest."""
    [instance] = minion_status(node)
    processes = [Process.find(each["pid"]) for each in (instance, *instance["processes"])
                 if each.get("pid")]
    processes[0].kill()
    wait_for("the minion to die", lambda: not any(each and each.alive for each in processes))
