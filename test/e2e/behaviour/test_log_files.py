"""What a log shipper finds in its hostPath of /var/log."""

import base64
import re

import pytest

from cluster import wait_for
from container_logs import ROTATED, directory_name, link_name, parse_entries, print_numbered
from pods import container

from .case import TIMEOUT, idle_after, volume

# Fluent Bit's kubernetes filter finds a log's pod by this.
LINK = re.compile(r"(?P<pod>[a-z0-9][-a-z0-9.]*)_(?P<namespace>[^_]+)_(?P<container>.+)"
                  r"-[a-z0-9]{64}\.log")


class Shipper:
    def __init__(self, case):
        mount = {"name": "logs", "mountPath": "/var/log", "readOnly": True}
        self.pod = case.start(container(volumeMounts=[mount]), name="shipper",
                              volumes=[volume("logs", hostPath={"path": "/var/log"})])
        self.pod.ready()

    def wait_for_names(self, pattern, until):
        return wait_for(pattern, lambda: self.pod.run(
            f'for each in {pattern}; do [ ! -e "$each" -a ! -L "$each" ] || basename "$each"; done'
        ).split(), until=until, timeout=TIMEOUT)

    def wait_for_entries(self, pattern, count):
        return wait_for(f"{count} entries in {pattern}", lambda: parse_entries(base64.b64decode(
            self.pod.run(f"cat {pattern} | base64"))), until=lambda found: len(found) >= count,
            timeout=TIMEOUT)


def test_the_names_and_modes_of_a_containers_log(case):
    shipper = Shipper(case)
    seen = case.once(container("echo hello")).phase("Succeeded")
    link = f"/var/log/containers/{link_name(seen)}"
    directory = f"/var/log/pods/{directory_name(seen)}"
    # These are the patterns of Fluent Bit and of Promtail.
    for pattern in (f"/var/log/containers/*_{case.namespace}_*.log",
                    f"/var/log/pods/*{seen['metadata']['uid']}/main/*.log"):
        assert shipper.wait_for_entries(pattern, 1) == [("stdout", "F", b"hello")]
    assert LINK.fullmatch(link_name(seen)).groups() == ("test", case.namespace, "main")
    assert shipper.pod.run(f"readlink {link}") == f"{directory}/main/0.log\n"
    assert shipper.pod.run(f"cd {directory}; stat -c %a:%u .. . main main/0.log ../../containers"
                           ).split() == ["750:0", "755:0", "755:0", "640:0", "755:0"]


def test_long_lines_odd_bytes_terminals_and_standard_error(case):
    shipper = Shipper(case)
    script = (r"printf 'a\0\377b\n\n two \r\n'; head -c 40000 /dev/zero | tr '\0' x; echo; "
              "echo oops >&2; printf unfinished")
    seen = case.once(container(script),
                     container("echo out; echo err >&2", name="tty", tty=True)).phase("Succeeded")
    directory = f"/var/log/pods/{directory_name(seen)}"
    entries = shipper.wait_for_entries(f"{directory}/main/0.log", 8)
    entries.remove(("stderr", "F", b"oops"))
    assert entries == [("stdout", tag, text) for tag, text in (
        ("F", b"a\0\xffb"), ("F", b""), ("F", b" two "), ("P", b"x" * 16384), ("P", b"x" * 16384),
        ("F", b"x" * 7232), ("P", b"unfinished"))]
    assert shipper.wait_for_entries(f"{directory}/tty/0.log", 2) == [
        ("stdout", "F", b"out"), ("stdout", "F", b"err")]


def test_a_long_name_of_a_link_is_cut(case):
    shipper = Shipper(case)
    seen = case.once(container("echo hello"), name="n" * 190).phase("Succeeded")
    assert len(link_name(seen)) > 255
    assert shipper.wait_for_entries(f"/var/log/containers/{link_name(seen)[:251]}.log", 1)


@pytest.mark.patient
def test_two_attempts_logs_are_kept_and_all_go_with_the_pod(case):
    shipper = Shipper(case)
    script = "echo >>/data/runs; wc -l </data/runs; [ $(wc -l </data/runs) = 3 ] || exit 1"
    pod = case.start(container(idle_after(script),
                               volumeMounts=[{"name": "data", "mountPath": "/data"}]),
                     volumes=[volume("data")])
    pod.running(restarts=2)
    directory = f"/var/log/pods/{directory_name(pod.now())}"
    links = f"/var/log/containers/test_{case.namespace}_*"
    shipper.wait_for_names(f"{directory}/main/*", until=["1.log", "2.log"].__eq__)
    shipper.wait_for_names(links, until=lambda names: len(names) == 2)
    assert [entry.text for entry in shipper.wait_for_entries(f"{directory}/main/*", 2)] == [
        b"2", b"3"]
    pod.delete()
    shipper.wait_for_names(f"{directory} {links}", until=[].__eq__)


@pytest.mark.patient
def test_a_log_is_rotated_at_10_mebibytes_and_older_files_are_compressed(case):
    shipper = Shipper(case)
    pod = case.start()
    files = f"/var/log/pods/{directory_name(pod.ready())}/main/*"
    for number, expected in enumerate((rf"0\.log {ROTATED}", rf"0\.log {ROTATED}\.gz {ROTATED}")):
        pod.run(print_numbered(11_000 * number, 11_000) + " >/proc/1/fd/1")
        shipper.wait_for_names(files, until=lambda names: re.fullmatch(expected, " ".join(names)))
    assert shipper.pod.run(f"zcat {files}.gz | head -1").split()[1:] == ["stdout", "F", "0", "x"]
