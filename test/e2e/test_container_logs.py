"""Containers' log files on a host that is not as it should be. test_pod_files.py has the tests
under Mesos, and behaviour/test_log_files.py those that a kubelet passes too."""

import json
import os
import shutil
import signal

import pytest

from cluster import minion_status, wait_for
from container_logs import LogFiles, print_numbered
from pod_files import logs
from pods import UNTIL_STOPPED, container, container_id, minion_process, pod, wait_until_ready


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    return tmp_path_factory.mktemp("manifests")


@pytest.fixture(scope="module")
def minion(start_minion, manifests):
    return start_minion(f"--static-pods-config={manifests}", "--container-log-max-size=1Mi",
                        "--container-log-max-files=3")


class Talker:
    """A pod that prints what the test tells it to."""

    def __init__(self, node, kube, name="talker"):
        kube.create(pod(name, nodeName=node.name))
        manifest = wait_until_ready(kube, name)
        self.files = LogFiles(node, manifest)
        self._docker, self._id = node.docker, container_id(manifest)

    def run(self, script):
        assert self._docker.exec(self._id, "sh", "-c", f"{script} >/proc/1/fd/1") == (0, "")

    def last_line_in_docker(self):
        return self._docker.request("GET", f"/containers/{self._id}/logs",
                                    query={"stdout": 1, "tail": 1}).body

    def wait_for_lines(self, *expected):
        wait_for("the lines to be copied", self.files.lines, until=list(expected).__eq__)


def problems(node):
    return " ".join(minion_status(node)[0]["problems"])


def wait_for_problem(node, words):
    wait_for("the problem to be reported", lambda: problems(node),
             until=lambda text: "logs are not being copied" in text and words in text)


def test_the_directories_are_there_before_any_container(minion, node):
    minion.stop()
    for name in ("pods", "containers"):
        shutil.rmtree(node.var_log / name, ignore_errors=True)
    minion.start()
    wait_for("both", lambda: {path.name for path in node.var_log.iterdir()},
             until={"pods", "containers"}.issubset)


def test_a_static_pods_directory_is_named_by_its_config_hash(node, control_plane, manifests):
    (manifests / "pod.json").write_text(
        json.dumps(pod("static", container(f"echo hello; {UNTIL_STOPPED}"))))
    mirror = wait_until_ready(control_plane.admin, f"static-{node.name}")["metadata"]
    files = LogFiles(node, {"metadata": {
        **mirror, "uid": mirror["annotations"]["kubernetes.io/config.hash"]}})
    wait_for("its log", files.lines, until=["hello"].__eq__)
    (manifests / "pod.json").unlink()
    wait_for("its files to go", lambda: not files.pod_dir.exists() and not files.links())
    control_plane.admin.wait_until_gone("pods", mirror["name"])


def test_a_shipper_gets_a_deleted_pods_last_words(node, kube):
    kube.create(pod("leaver", container(f"echo hello; {UNTIL_STOPPED}".replace(
        "exit 0", "echo goodbye; exit 0")), nodeName=node.name))
    files = LogFiles(node, wait_until_ready(kube, "leaver"))
    wait_for("its log", files.lines, until=["hello"].__eq__)
    with (files.directory / "0.log").open() as held:
        kube.delete("pods", "leaver")
        kube.wait_until_gone("pods", "leaver")
        assert not files.pod_dir.exists() and not files.links()
        assert held.read().endswith(" stdout F goodbye\n")


def test_a_full_or_read_only_disk_stops_no_pod_and_loses_no_line(node, kube):
    node.run("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", "/var/log")
    try:
        node.path("/var/log/ballast").write_bytes(bytes(200 << 10))
        first = Talker(node, kube, "first")
        first.run(print_numbered(0, 100))
        wait_for_problem(node, "No space left on device")
        assert len(logs(kube, "first").splitlines()) == 100
        node.path("/var/log/ballast").unlink()
        wait_for("the copy to catch up", first.files.numbers, until=list(range(100)).__eq__)

        wait_for("the remount", lambda: node.run("mount", "-o", "remount,ro", "/var/log",
                                                 check=False).returncode == 0)
        second = Talker(node, kube, "second")
        second.run("echo waiting")
        wait_for_problem(node, "Read-only file system")
        kube.delete("pods", "first")
        kube.wait_until_gone("pods", "first")
        node.run("mount", "-o", "remount,rw", "/var/log")
        second.wait_for_lines("waiting")
        wait_for("the problem to end", lambda: not problems(node))
    finally:
        node.run("umount", "--lazy", "/var/log")


def test_a_removed_directory_comes_back_and_a_link_is_not_followed(node, kube, tmp_path):
    talker = Talker(node, kube)
    talker.run("echo one")
    talker.wait_for_lines("one")
    shutil.rmtree(talker.files.pod_dir)  # As a kubelet on the same host does.
    talker.run("echo two")
    talker.wait_for_lines("two")

    (tmp_path / "0.log").write_text("precious\n")
    shutil.rmtree(talker.files.directory)
    talker.files.directory.symlink_to(tmp_path)
    talker.run("echo three")
    wait_for_problem(node, "no link is followed")
    kube.delete("pods", "talker")
    kube.wait_until_gone("pods", "talker")
    assert not talker.files.pod_dir.exists()
    wait_for("the problem to end", lambda: not problems(node))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious\n"]


def test_a_log_that_outruns_the_copy_loses_its_oldest_lines_and_that_is_logged(minion, node, kube):
    talker = Talker(node, kube)
    talker.run(print_numbered(0, 10))
    wait_for("the first lines", talker.files.numbers, until=list(range(10)).__eq__)
    executor = minion_process(node, "executor")["pid"]
    os.kill(executor, signal.SIGSTOP)
    try:
        talker.run(print_numbered(10, 4290))
        wait_for("Docker to store the last line", lambda: b"4299 " in talker.last_line_in_docker())
    finally:
        os.kill(executor, signal.SIGCONT)
    wait_for("the last line", talker.files.last_number, until=(4299).__eq__)
    numbers = talker.files.numbers()
    assert len(talker.files.names()) == 3
    assert numbers[:10] == list(range(10)) and numbers[10:] == list(range(numbers[10], 4300))
    wait_for("the warning", lambda: (minion.root_dir / "executor.log").read_text(),
             until=lambda text: "the log of container main has lost lines" in text)
