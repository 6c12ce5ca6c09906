"""Static pods from a local directory, file and zip, on real Docker, and their mirror pods."""

import io
import os
import signal
import zipfile

import pytest

from cluster import BUSYBOX_IMAGE, is_ready, minion_status, wait_for

MIRROR = "kubernetes.io/config.mirror"


def manifest(name, version="1", *, metadata="", container="", spec=""):
    """Cut off anywhere after its `command` line, this text is still a valid pod."""
    return f"""\
apiVersion: v1
kind: Pod
metadata: {{name: {name}, {metadata}}}
spec:
  terminationGracePeriodSeconds: 1
  {spec}
  containers:
  - name: main
    image: {BUSYBOX_IMAGE}
    command: [sh, -c, "trap exit TERM; sleep 3600 & wait", "{version}"]
    {container}
    workingDir: /tmp
"""


def zip_of(**files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(f"pods/{name}.yaml", text)
    return stream.getvalue()


class StaticPodHost:
    """A node with a minion on it, as Docker and `minion status` show them."""

    def __init__(self, cluster, node):
        self.cluster = cluster
        self.node = node
        self.minion = None

    def start(self, source, joined=False):
        self.minion = self.cluster.start_minion(self.node, f"--static-pods-config={source}",
                                                "--run-proxy=false", joined=joined)

    def running(self):
        """{"NAME=VERSION": the id of its running container}"""
        found = {}
        for container in self.node.docker.containers("io.kubernetes.container.name=main",
                                                     stopped=False):
            name = container["Labels"]["io.kubernetes.pod.name"].removesuffix(f"-{self.node.name}")
            found[f"{name}={container['Command'].split()[-1]}"] = container["Id"]
        return found

    def runs(self, *pods):
        return wait_for(f"exactly {pods} to run", self.running,
                        until=lambda running: set(running) == set(pods))

    def status(self):
        return minion_status(self.node)[0]

    def reports(self, part):
        wait_for(f"a problem with {part!r}", lambda: self.status()["problems"],
                 until=lambda problems: any(part in problem for problem in problems))

    def reports_nothing(self):
        wait_for("the problems to go", lambda: self.status()["problems"],
                 until=lambda problems: not problems)

    def executor_pid(self):
        pids = {process["name"]: process["pid"] for process in self.status()["processes"]}
        return pids["executor"]


@pytest.fixture
def host(parts, docker_node):
    return StaticPodHost(parts, docker_node)


def test_a_directory_is_followed(host, tmp_path):
    (tmp_path / "web.yaml").write_text(manifest("web"))
    (tmp_path / "db").write_text(manifest("db"), encoding="utf-16", newline="\r\n")
    (tmp_path / "gone.yaml").write_text(manifest("gone"))
    host.start(tmp_path)
    before = host.runs("web=1", "db=1", "gone=1")

    (tmp_path / "web.yaml.backup").write_text(manifest("web"))
    (tmp_path / "web.yaml~").write_text(manifest("web"))
    (tmp_path / ".web.yaml.swp").write_bytes(b"b0VIM\0\xff")
    (tmp_path / "web.yaml").write_text(manifest("web", "2"))
    (tmp_path / "db").unlink()
    (tmp_path / "db.yaml").write_text("# Renamed, and saved another way.\n" + manifest("db"))
    (tmp_path / "gone.yaml").unlink()
    (tmp_path / "new.yaml").write_text(manifest("new"))

    assert host.runs("web=2", "db=1", "new=1")["db=1"] == before["db=1"]
    wait_for("only the containers of these pods to be left",
             lambda: {found["Labels"]["io.kubernetes.pod.uid"]
                      for found in host.node.docker.containers()},
             until=lambda uids: uids == {pod["uid"] for pod in host.status()["pods"]}
             and len(uids) == 3)
    host.reports_nothing()
    log = (host.minion.root_dir / "executor.log").read_text()
    assert "web.yaml.backup: ignored" in log and "web.yaml~: ignored" in log
    assert ".swp" not in log


def test_a_broken_or_half_written_file_leaves_its_pod_alone(host, tmp_path):
    for name in ("broken", "emptied", "writing"):
        (tmp_path / name).write_text(manifest(name))
    host.start(tmp_path)
    before = host.runs("broken=1", "emptied=1", "writing=1")

    (tmp_path / "broken").write_text(manifest("broken", "2", container="comand: [sh]"))
    (tmp_path / "emptied").write_text("")
    start, last_line, _ = manifest("writing", "2").partition("    workingDir: /tmp\n")
    with (tmp_path / "writing").open("w") as file:
        file.write(start)
        file.flush()
        # Once a later file has been acted on, the earlier ones have had their turn.
        (tmp_path / "witness").write_text(manifest("witness"))
        assert host.runs(*before, "witness=1").items() >= before.items()
        host.reports('broken, line 11: spec.containers[0].comand: unknown field (did you mean')
        host.reports("emptied: it is empty")
        file.write(last_line)

    (tmp_path / "broken").write_text(manifest("broken", "2"))
    (tmp_path / "emptied").write_text(manifest("emptied"))
    after = host.runs("broken=2", "emptied=1", "writing=2", "witness=1")
    assert after["emptied=1"] == before["emptied=1"]
    assert host.node.docker.inspect(after["writing=2"])["Config"]["WorkingDir"] == "/tmp"
    host.reports_nothing()


def test_a_new_executor_acts_on_what_changed_while_none_ran(host, tmp_path):
    for name in ("same", "broken", "changed", "removed"):
        (tmp_path / name).write_text(manifest(name))
    host.start(tmp_path)
    before = host.runs("same=1", "broken=1", "changed=1", "removed=1")

    executor = host.executor_pid()
    os.kill(executor, signal.SIGSTOP)
    (tmp_path / "broken").write_text("a: [")
    (tmp_path / "changed").write_text(manifest("changed", "2"))
    (tmp_path / "removed").unlink()
    os.kill(executor, signal.SIGKILL)

    after = host.runs("same=1", "broken=1", "changed=2")
    assert (after["same=1"], after["broken=1"]) == (before["same=1"], before["broken=1"])
    host.reports("broken, line 1: invalid YAML")

    # As after a reboot: the last good version is started, and not merely left running.
    host.minion.stop()
    host.node.docker.remove_containers()
    host.minion.start()
    host.runs("same=1", "broken=1", "changed=2")


def test_a_single_file_is_followed(host, tmp_path):
    source = tmp_path / "pods.yaml"
    host.start(source)
    host.reports("No such file")

    source.write_text(f"{manifest('a')}--- # note\n# nothing\n---\n{manifest('b')}---\n")
    before = host.runs("a=1", "b=1")
    source.write_text(f"{manifest('a')}---\n{manifest('b', '2')}")
    assert host.runs("a=1", "b=2")["a=1"] == before["a=1"]
    source.unlink()
    host.runs()


def test_a_zip_is_followed(host, tmp_path):
    source = tmp_path / "pods.zip"
    source.write_bytes(zip_of(a=manifest("a"), b=manifest("b"), c=manifest("c")))
    host.start(source)
    before = host.runs("a=1", "b=1", "c=1")

    newer = zip_of(a=manifest("a"), b=manifest("b", "2"))
    for content, problem in ((b"", "neither an archive nor a manifest"),
                             (zip_of(**{"../../d": manifest("d")}), "leads outside"),
                             (newer[:-30], "cut short")):
        source.write_bytes(content)
        host.reports(problem)
    executor = host.executor_pid()
    os.kill(executor, signal.SIGKILL)
    wait_for("a new executor to have the pods", host.status,
             until=lambda status: host.executor_pid() != executor and len(status["pods"]) == 3)
    assert host.running() == before

    source.write_bytes(newer)
    assert host.runs("a=1", "b=2")["a=1"] == before["a=1"]
    host.reports_nothing()


def test_a_changed_pod_takes_over_its_host_port(host, tmp_path):
    def serve(version):
        text = manifest("web", version, container="ports: [{containerPort: 80, hostPort: 8080}]")
        (tmp_path / "web.yaml").write_text(
            text.replace("sleep 3600", "echo $0 >index.html; httpd -f"))

    def answers(version):
        wait_for(f"version {version} to answer",
                 lambda: host.cluster.hub.http(f"http://{host.node.address}:8080").text,
                 until=lambda text: text.strip() == version)

    serve("1")
    host.start(tmp_path)
    answers("1")
    serve("2")
    answers("2")


def ready_mirror(kube, name, other_than=None):
    return wait_for(f"the mirror {name} to be ready", lambda: kube.get("pods", name),
                    until=lambda pod: is_ready(pod) and pod["metadata"]["uid"] != other_than)


@pytest.mark.smoke
def test_a_mirror_pod_shows_the_static_pod_and_does_not_control_it(host, kube, tmp_path):
    def write(version):
        (tmp_path / "web.yaml").write_text(manifest(
            "web", version, metadata=f"namespace: {kube.namespace}, labels: {{k8s-app: web}}",
            spec="priorityClassName: system-node-critical\n  priority: 7",
            container="resources: {limits: {cpu: 0.5, memory: 129e6}}"))

    name = f"web-{host.node.name}"
    write("1")
    host.start(tmp_path, joined=True)
    mirror = ready_mirror(kube, name)
    containers = host.runs("web=1")
    metadata = mirror["metadata"]
    assert metadata["labels"] == {"k8s-app": "web"}
    wait_for("the pod that is mirrored", lambda: host.status()["pods"][0]["uid"],
             until=lambda uid: uid == metadata["annotations"][MIRROR])
    node = kube.get("nodes", host.node.name)
    assert metadata["ownerReferences"][0]["uid"] == node["metadata"]["uid"]
    assert mirror["spec"]["nodeName"] == host.node.name
    limits = mirror["spec"]["containers"][0]["resources"]["limits"]
    assert limits == {"cpu": "500m", "memory": "129M"}

    kube.delete("pods", name)
    mirror = ready_mirror(kube, name, other_than=metadata["uid"])
    assert host.running() == containers

    write("2")
    mirror = ready_mirror(kube, name, other_than=mirror["metadata"]["uid"])
    assert mirror["spec"]["containers"][0]["command"][-1] == "2"

    # What kubectl prints of a mirror is a manifest too.
    exported = kube.kubectl("get", "pod", name, "--output=yaml", "--show-managed-fields").stdout
    (tmp_path / "web.yaml").write_text(exported.replace(f"name: {name}", "name: copy"))
    ready_mirror(kube, f"copy-{host.node.name}")
    kube.wait_until_gone("pods", name)
    host.runs("copy=2")


def test_a_pod_runs_while_its_mirror_is_refused(host, kube, tmp_path):
    later = kube.in_namespace(f"{kube.namespace}-later")
    (tmp_path / "web.yaml").write_text(manifest("web", metadata=f"namespace: {later.namespace}"))
    host.start(tmp_path, joined=True)
    containers = host.runs("web=1")
    host.reports("cannot update the mirror of static pod")

    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": later.namespace}})
    ready_mirror(later, f"web-{host.node.name}")
    assert host.running() == containers
    (tmp_path / "web.yaml").unlink()
    later.wait_until_gone("pods", f"web-{host.node.name}")
    kube.delete("namespaces", later.namespace)


def test_a_pod_with_an_unsupported_field_is_refused_by_name(host, tmp_path):
    (tmp_path / "odd.yaml").write_text(
        manifest("odd", spec="volumes: [{name: v, flocker: {datasetName: d}}]"))
    (tmp_path / "web.yaml").write_text(manifest("web"))
    host.start(tmp_path)
    host.reports("spec.volumes[0].flocker")
    host.runs("web=1")
