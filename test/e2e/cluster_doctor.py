"""Running `minion-scheduler doctor`, and breaking one thing in a cluster for a while."""

import contextlib
import json
import re
import shlex

from cluster import REPOSITORY, binary, wait_for
from cluster.dns import dns_flags
from cluster.mesos import Master
from master_relay import master_relay

ISSUING = "--issue-node-certificates"


class Doctor:
    def __init__(self, cluster):
        self.cluster = cluster
        self.flags = [f"--kubeconfig={cluster.credentials.scheduler_kubeconfig()}",
                      f"--mesos-master={cluster.master.address}", ISSUING, *dns_flags()]

    def run(self, *flags):
        return self.cluster.hub.run(binary("minion-scheduler"), "doctor", *self.flags, *flags,
                                    check=False)

    def findings(self, *flags):
        result = self.run("--json", *flags)
        findings = json.loads(result.stdout)["findings"]
        assert result.returncode == any(each["result"] == "error" for each in findings)
        return findings

    def errors(self, *flags):
        return [each for each in self.findings(*flags) if each["result"] == "error"]

    def finds(self, check, message, remedy, *flags, agents=None, besides=()):
        """Waits for that error. Only the checks in `besides` may have others. Returns it."""
        def the_error(errors):
            assert {each["check"] for each in errors} - set(besides) == {check}
            matching = [each for each in errors if message in each["message"]]
            assert matching and remedy in matching[0]["remedy"]
            assert matching[0].get("agents") == agents
            return matching[0]

        return the_error(wait_for(f"an error of {check}", lambda: self.errors(*flags),
                                  until=the_error))

    def warns(self, check, message, *flags):
        wait_for(f"a warning of {check}", lambda: self.findings(*flags), until=lambda findings: any(
            (each["check"], each["result"]) == (check, "warning") and message in each["message"]
            for each in findings))

    def follow(self, error):
        """Runs the first command of the remedy."""
        words = shlex.split(re.search("`kubectl (.*?)`", error["remedy"])[1].replace(
            "/usr/share/minion", str(REPOSITORY / "packaging")))
        self.cluster.control_plane.admin.kubectl(*words)


@contextlib.contextmanager
def restarted(daemon, *flags):
    command = daemon.command
    daemon.restart(*flags)
    try:
        yield
    finally:
        daemon.command = command
        daemon.restart()


@contextlib.contextmanager
def created(client, manifest):
    made = client.create(manifest)
    try:
        yield made
    finally:
        client = client.in_namespace(made["metadata"].get("namespace", ""))
        if client.find(made["kind"], made["metadata"]["name"]):
            client.delete(made["kind"], made["metadata"]["name"])


@contextlib.contextmanager
def master_that_answers(cluster, kind, edit):
    """Gives the flag for a master whose answer to that call has been edited."""
    answer = cluster.master.call(kind)
    edit(answer[kind.lower()])
    with master_relay(cluster) as relay:
        relay.intercept = lambda call: answer if call["type"] == kind else None
        yield f"--mesos-master={relay.address}"


@contextlib.contextmanager
def second_master(cluster, *flags):
    """It has no agents."""
    master = Master(cluster.hub, ["--registry=in_memory", *flags], port=5060)
    cluster.hub.launch(master)
    try:
        yield f"--mesos-master={master.address}"
    finally:
        master.stop()
