"""kubectl logs, exec, attach, cp and port-forward."""

import contextlib
import fcntl
import json
import os
import pty
import random
import re
import select
import signal
import struct
import subprocess
import tempfile
import termios
from datetime import datetime
from pathlib import Path

import pytest

from cluster import BUSYBOX_IMAGE, in_parallel, scaled, wait_for
from pods import container

from .case import TIMEOUT, idle_after, mounted, volume


class Session:
    """A kubectl that goes on running, with pipes or a terminal."""

    def __init__(self, process, reader, writer):
        self.process = process
        self.reader = reader
        self._writer = writer
        self._unread = ""

    def send(self, text):
        os.write(self._writer, text.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self._unread)):
            assert select.select([self.reader], [], [], scaled(TIMEOUT))[0], self._unread
            block = os.read(self.reader, 4096)
            assert block, f"kubectl ended without {pattern!r}: {self._unread}"
            self._unread += block.decode()
        self._unread = self._unread[found.end():]
        return found

    def resize(self, rows, columns):
        fcntl.ioctl(self.reader, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.process.send_signal(signal.SIGWINCH)

    def exit_code(self):
        return self.process.wait(scaled(TIMEOUT))


@contextlib.contextmanager
def session(case, *arguments, terminal=False):
    with contextlib.ExitStack() as stack:
        ours, theirs = pty.openpty() if terminal else (None, subprocess.PIPE)
        if terminal:
            stack.callback(os.close, ours)
            stack.callback(os.close, theirs)
            fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        process = stack.enter_context(subprocess.Popen(
            [*case.hub.wrapper(), *case.kube.kubectl_command(*arguments)], stdin=theirs,
            stdout=theirs, stderr=subprocess.STDOUT, env={"PATH": os.defpath}))
        stack.callback(process.kill)
        yield Session(process, ours or process.stdout.fileno(), ours or process.stdin.fileno())


def logs(case, *flags):
    return case.kube.kubectl("logs", "test", *flags).stdout


def started(case, *containers, **spec):
    pod = case.start(*containers, **spec)
    pod.ready()
    return pod


def test_logs_hold_both_streams_as_they_were_written(case):
    case.output(container("echo out; sleep 1; echo err >&2; sleep 1; yes é | head -n 20000 | "
                          "tr -d '\\n'; echo"))
    assert logs(case) == "out\nerr\n" + "é" * 20000 + "\n"


def raw_log(case, name, **query):
    return case.kube.request("GET", case.kube.path("pods", "test/log"),
                             query={"container": name, **query}).body


def test_logs_keep_every_byte(case):
    script = (r"printf 'caf\351\0\n'; yes € | head -n 20000 | tr -d '\n'; echo; "
              r"yes | head -n 32768 | tr -d '\n'; printf '\n\nopen'")
    lines = [b"caf\xe9\0", "€".encode() * 20000, b"y" * 32768, b"", b"open"]
    case.once(container(script), container(f"stty -onlcr; {script}", "terminal", tty=True,
                                           stdin=True)).phase("Succeeded")
    for name in ("main", "terminal"):
        assert raw_log(case, name).split(b"\n")[:4] == lines[:4]
        stamped = raw_log(case, name, timestamps="true").split(b"\n")
        assert [line.split(b" ", 1)[1] for line in stamped[:4]] == lines[:4]
        assert raw_log(case, name).endswith(b"\n\nopen")


def test_logs_tail_and_limit(case):
    case.output(container("seq 1000"))
    assert logs(case, "--tail=2") == "999\n1000\n"
    assert logs(case, "--tail=0") == ""
    assert logs(case, "--limit-bytes=5") == "1\n2\n3"


def test_logs_timestamps_and_since(case):
    case.output(container("echo early; sleep 3; echo late"))
    (first, early), (second, late) = map(str.split, logs(case, "--timestamps").splitlines())
    assert (early, late) == ("early", "late")
    assert datetime.fromisoformat(first) < datetime.fromisoformat(second)
    since = datetime.fromisoformat(second).replace(microsecond=0).isoformat()
    assert logs(case, f"--since-time={since}") == "late\n"
    assert logs(case, "--since=1h") == "early\nlate\n"
    assert "early" not in logs(case, "--since=1s")


def test_logs_follow_until_the_container_ends(case):
    pod = case.once(container("echo one; until test -e /tmp/go; do sleep 0.5; done; sleep 1; "
                              "echo two"))
    pod.ready()
    with session(case, "logs", "test", "--follow") as following:
        following.expect("one\n")
        pod.run("touch /tmp/go")
        following.expect("^two\n")
        assert following.exit_code() == 0


def test_logs_of_the_previous_container(case):
    pod = case.start(container("test -e /v/again || { touch /v/again; echo first; exit 1; }; "
                               + idle_after("echo second"), **mounted("v")), volumes=[volume("v")])
    pod.running(restarts=1)
    assert logs(case, "--previous") == "first\n"
    assert wait_for("its output", pod.logs) == "second\n"


def test_logs_of_every_container(case):
    case.output(container("echo main"), initContainers=[container("echo init", "init")])
    assert sorted(logs(case, "--all-containers").split()) == ["init", "main"]


def test_logs_say_why_there_are_none(case):
    pod = case.start(initContainers=[container(name="init")])
    pod.running("init")
    for flags, message in (
            (["-c", "main"], 'container "main" in pod "test" is waiting to start: PodInitializing'),
            (["-c", "init", "-p"], 'previous terminated container "init" in pod "test" not found')):
        assert case.kube.kubectl("logs", "test", *flags, check=False).stderr == (
            f"Error from server (BadRequest): {message}\n")


def test_exec_keeps_the_streams_apart_and_returns_the_exit_code(case):
    started(case)
    result = case.kube.kubectl("exec", "test", "--", "sh", "-c", 'echo "$0"; echo err >&2; exit 42',
                               "a b&c=%20 é", check=False)
    assert (result.returncode, result.stdout, result.stderr) == (
        42, "a b&c=%20 é\n", "err\ncommand terminated with exit code 42\n")


def test_exec_passes_input_to_its_end(case):
    started(case)
    text = "".join(f"{number}\n" for number in range(200000))
    assert case.kube.kubectl("exec", "-i", "test", "--", "cat", input=text).stdout == text


def test_exec_enters_the_named_container(case):
    pod = started(case, container(), container(name="other", workingDir="/www",
                                               securityContext={"runAsUser": 1000}))
    assert pod.run("pwd; id -u", "other") == "/www\n1000\n"


def test_exec_of_a_missing_program_fails_with_its_name(case):
    started(case)
    result = case.kube.kubectl("exec", "test", "--", "/bin/absent", check=False)
    assert result.returncode != 0
    assert "/bin/absent" in result.stdout + result.stderr


def test_exec_in_a_container_that_has_not_started_fails(case):
    case.start(initContainers=[container(name="init")]).running("init")
    result = case.kube.kubectl("exec", "test", "-c", "main", "--", "true", check=False)
    assert result.returncode == 1
    assert 'container not found ("main")' in result.stderr


def test_exec_with_a_terminal_follows_its_size(case):
    started(case)
    script = 'for size in "24 80" "50 132"; do until test "`stty size 2>&1`" = "$size"; ' \
             'do sleep 0.2; done; echo "is $size"; done; read code; exit $code'
    with session(case, "exec", "-it", "test", "--", "sh", "-c", script, terminal=True) as shell:
        shell.expect("is 24 80\r\n")
        shell.resize(50, 132)
        shell.expect("is 50 132\r\n")
        shell.send("7\r")
        assert shell.exit_code() == 7


def test_attach_shows_output(case):
    started(case, container("trap exit TERM; while sleep 0.5; do echo tick; done"))
    with session(case, "attach", "test") as attached:
        attached.expect("tick\n")


def test_attach_passes_input_and_leaves_the_container_running(case):
    pod = started(case, container('while read word; do echo "got $word"; done', stdin=True),
                  terminationGracePeriodSeconds=1)
    for word in ("one", "two"):
        with session(case, "attach", "-i", "test") as attached:
            attached.send(f"{word}\n")
            attached.expect(f"got {word}\n")
    assert wait_for("both in the log", pod.logs, until=lambda text: "two" in text) == (
        "got one\ngot two\n")


def test_stdin_once_ends_with_the_first_attachment(case):
    pod = case.once(container("wc -l", stdin=True, stdinOnce=True))
    pod.ready()
    case.kube.kubectl("attach", "-i", "test", input="a\nb\n")
    assert pod.output() == ["2"]


def run(case, name, script, *flags, input=""):
    overrides = json.dumps({"spec": {"nodeName": case.node_name}})
    return case.kube.kubectl("run", name, f"--image={BUSYBOX_IMAGE}", f"--overrides={overrides}",
                             *flags, "--", "sh", "-c", script, input=input, check=False)


@pytest.mark.parametrize("flags, text, left", [
    (["--restart=OnFailure"], "one\ntwo", 1), (["--restart=Never", "--rm"], "", 0)])
def test_run_passes_its_input_and_loses_no_output(case, flags, text, left):
    result = run(case, "test", "cat; echo closed", "--stdin", "--quiet", *flags, input=text)
    assert result.returncode == 0, result.stderr
    assert result.stdout == text + "closed\n"
    wait_for("the pods that are left", lambda: len(case.kube.list("pods")) == left)


def test_run_ends_with_its_input_if_the_containers_stays_open(case):
    result = run(case, "test", "cat; echo closed", "--stdin", "--leave-stdin-open",
                 "--restart=OnFailure", input="word\n")
    assert result.returncode == 0, result.stderr
    assert wait_for("its output", lambda: logs(case)) == "word\n"
    assert case.kube.get("pods", "test")["status"]["phase"] == "Running"


@pytest.mark.full
@pytest.mark.patient
def test_run_ends_although_its_container_exits_as_kubectl_attaches(case):
    for number in range(30):
        result = run(case, f"brief-{number}", f"sleep 0.{number:02}; exit 3", "--stdin",
                     "--restart=Never")
        assert result.returncode == 3, result.stderr


def test_attach_with_a_terminal(case):
    pod = case.once(container(
        'until test "`stty size 2>&1`" = "24 80"; do sleep 0.2; done; '
        'until read -t 1 code; do echo sized; done; exit $code', stdin=True, tty=True))
    pod.ready()
    with session(case, "attach", "-it", "test", terminal=True) as attached:
        attached.expect("sized\r\n")
        attached.send("5\r")
        attached.exit_code()
    assert pod.terminated()["exitCode"] == 5
    assert pod.logs().splitlines()[0] == "sized"


def test_cp_in_both_directions(case):
    started(case)
    content = random.Random(1).randbytes(3 << 20)
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "sent").mkdir()
        Path(directory, "sent", "a file").write_bytes(content)
        case.kube.kubectl("cp", f"{directory}/sent", "test:/tmp/copy")
        case.kube.kubectl("cp", "test:/tmp/copy", f"{directory}/back")
        assert Path(directory, "back", "a file").read_bytes() == content


def forwarded_url(forwarding):
    return "http://" + forwarding.expect(r"Forwarding from (127\.0\.0\.1:\d+) ")[1]


def test_port_forward_reaches_a_port_on_the_pods_loopback(case):
    pod = started(case)
    pod.run("seq 300000 >/www/big; httpd -p 127.0.0.1:8080 -h /www")
    with session(case, "port-forward", "test", ":8080") as forwarding:
        url = forwarded_url(forwarding)
        replies = in_parallel(*[lambda: case.hub.http(f"{url}/big").text] * 4)
    assert set(replies) == {"".join(f"{number + 1}\n" for number in range(300000))}


def test_port_forward_reports_a_closed_port(case):
    started(case)
    with session(case, "port-forward", "test", ":81") as forwarding:
        url = forwarded_url(forwarding)
        with contextlib.suppress(OSError):
            case.hub.http(url)
        forwarding.expect("(?i)error forwarding port 81 .*refused")
