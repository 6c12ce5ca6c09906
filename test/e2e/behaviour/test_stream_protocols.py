"""Exec, attach, port-forward and logs, from clients other than kubectl."""

import contextlib
import json
import random
import struct
import sys

import pytest
import websocket

from cluster import in_parallel
from pods import container
from stream_clients import RESIZE, STATUS, STDERR, STDIN, STDOUT, Channels, run_over_spdy, target

from .case import idle_after

V4 = "v4.channel.k8s.io"
V4_BASE64 = "v4.base64.channel.k8s.io"
# On port 7000 it echoes, and on 7001 it says a word and hangs up.
SERVERS = container(idle_after("(nc -ll -p 7001 -e echo bye &); (nc -ll -p 7000 -e cat &)"),
                    readinessProbe={"exec": {"command": ["sh", "-c", (
                        "netstat -ltn | grep -q :7000 && netstat -ltn | grep -q :7001")]},
                        "periodSeconds": 1})


def path_of(case, subresource, **query):
    return target(case.kube.path("pods", f"test/{subresource}"), **query)


@contextlib.contextmanager
def channels(case, subprotocol, subresource, **query):
    with case.kube.connect().sock as connection:
        yield Channels(connection, path_of(case, subresource, **query), subprotocol)


def command(case, subprotocol, script, **query):
    return channels(case, subprotocol, "exec", command=["sh", "-c", script], **query)


def test_exec_in_every_subprotocol(case):
    case.start().ready()
    for subprotocol in (None, "channel.k8s.io", "base64.channel.k8s.io", V4, V4_BASE64):
        for code in (0, 42):
            script = f"head -c3; echo err >&2; exit {code}"
            with command(case, subprotocol, script, stdin=1, stdout=1, stderr=1) as remote:
                assert remote.socket.subprotocol == subprotocol
                assert remote.receive() == (STDOUT, b"")
                remote.send(9, b"for no channel")
                remote.send(STDIN, b"\xff\0\n")
                received = remote.receive_rest()
            status = received.pop(STATUS, b"")
            assert received == {STDOUT: b"\xff\0\n", STDERR: b"err\n"}
            if subprotocol in (V4, V4_BASE64) and code:
                assert json.loads(status)["reason"] == "NonZeroExitCode"
                assert json.loads(status)["details"]["causes"] == [
                    {"reason": "ExitCode", "message": "42"}]
            elif subprotocol in (V4, V4_BASE64):
                assert json.loads(status) == {"metadata": {}, "status": "Success"}
            elif code:
                assert status.startswith(b"command terminated with non-zero exit code")
                assert status.endswith(b" 42")
            else:
                assert status == b""


def test_only_the_channels_that_were_asked_for_are_used(case):
    case.start().ready()
    with command(case, "channel.k8s.io", "echo out; echo err >&2", stderr=1, stdout=0) as remote:
        assert remote.receive() == (STDERR, b"")
        assert remote.receive_rest() == {STDERR: b"err\n"}
    with command(case, V4, "read word", stdin=1, stdout=0, stderr=0) as remote:
        assert remote.receive() == (STATUS, b"")
        remote.send(STDIN, b"go\n")
        assert list(remote.receive_rest()) == [STATUS]


def test_a_subprotocol_that_is_not_spoken_is_refused(case):
    case.start().ready()
    for subprotocol, subresource, query in [
            ("v9.channel.k8s.io", "exec", {"command": "true", "stdout": 1}),
            ("channel.k8s.io", "portforward", {"ports": 80})]:
        with pytest.raises(websocket.WebSocketBadStatusException) as refusal:
            with channels(case, subprotocol, subresource, **query):
                pass
        assert refusal.value.status_code == 403


def test_a_large_message_and_a_ping(case):
    case.start().ready()
    content = random.Random(1).randbytes(1 << 20) + b"the end"
    for subprotocol in (V4, V4_BASE64):
        with command(case, subprotocol, "cat", stdin=1, stdout=1) as remote:
            assert remote.receive() == (STDOUT, b"")
            remote.socket.ping(b"there?")
            assert remote.socket.recv_data(True) == (websocket.ABNF.OPCODE_PONG, b"there?")
        script = f"head -c {len(content)} >/tmp/kept; cat /tmp/kept"
        with command(case, subprotocol, script, stdin=1, stdout=1) as remote:
            remote.send(STDIN, content)
            assert remote.receive_rest()[STDOUT] == content


def test_a_terminal_is_resized_over_websocket(case):
    case.start().ready()
    script = 'until test "`stty size 2>&1`" = "50 132"; do sleep 0.2; done; echo sized >&2'
    with command(case, "base64.channel.k8s.io", script, stdin=1, stdout=1, tty=1) as remote:
        remote.send(RESIZE, json.dumps({"Width": 132, "Height": 50}).encode())
        assert remote.receive_rest() == {STDOUT: b"sized\r\n"}


def test_attach_over_websocket(case):
    pod = case.once(container('read word; echo "got $word"; read word', stdin=True))
    pod.ready()
    with channels(case, V4, "attach", stdin=1, stdout=1) as remote:
        remote.send(STDIN, b"one\n")
        assert remote.receive_until(STDOUT, b"\n") == b"got one\n"
        remote.send(STDIN, b"two\n")
        assert json.loads(remote.receive_rest()[STATUS])["status"] == "Success"
    pod.phase("Succeeded")


def test_port_forward_in_every_subprotocol(case):
    case.start(SERVERS).ready()
    for subprotocol in (None, V4, V4_BASE64):
        with channels(case, subprotocol, "portforward", ports="7000,81") as remote:
            assert [remote.receive() for _ in range(4)] == [
                (channel, struct.pack("<H", port))
                for channel, port in enumerate([7000, 7000, 81, 81])]
            channel, error = remote.receive()
            assert channel == 3 and error.startswith(b"error forwarding port 81 to pod ")
            remote.send(0, b"\xff hello\n")
            assert remote.receive_until(0, b"\n") == b"\xff hello\n"


def test_port_forward_ends_with_its_last_connection(case):
    case.start(SERVERS).ready()
    with channels(case, V4, "portforward", ports=7001) as remote:
        assert remote.receive_rest()[0] == struct.pack("<H", 7001) + b"bye\n"


def test_logs_over_websocket(case):
    case.output(container("echo one; echo two"))
    with channels(case, "binary.k8s.io", "log") as remote:
        text = b""
        while (message := remote.socket.recv_data())[0] != websocket.ABNF.OPCODE_CLOSE:
            text += message[1]
    assert text == b"one\ntwo\n"


PYTHON_CLIENT = """
import sys
from kubernetes import client, config, stream
config.load_kube_config(sys.argv[1])
api, pod = client.CoreV1Api(), ("test", sys.argv[2])
print(stream.stream(api.connect_get_namespaced_pod_exec, *pod, command=["echo", "whole"],
                    stdout=True), end="")

shell = stream.stream(api.connect_post_namespaced_pod_exec, *pod, command=["sh"], stdin=True,
                      stdout=True, stderr=True, _preload_content=False)
shell.write_stdin("echo line\\n")
print(shell.readline_stdout(timeout=600))
shell.write_stdin("seq 100000; exit 7\\n")
shell.run_forever()
print(shell.read_stdout(timeout=0).split()[-1], shell.returncode)

forward = stream.portforward(api.connect_get_namespaced_pod_portforward, *pod, ports="7000")
forward.socket(7000).sendall(b"echoed\\n")
print(forward.socket(7000).makefile().readline().strip(), forward.error(7000))
"""


def test_pythons_client(case):
    case.start(SERVERS).ready()
    result = case.hub.run(sys.executable, "-c", PYTHON_CLIENT, case.kube.kubeconfig, case.namespace)
    assert result.stdout.splitlines() == ["whole", "line", "100000 7", "echoed None"]


def test_exec_in_every_version_of_spdy(case):
    case.start().ready()

    def run(version):
        protocol = f"v{version}.channel.k8s.io".removeprefix("v1.")
        path = path_of(case, "exec", command=["sh", "-c", "echo out; exit 3"], stdout=1, tty=1)
        with case.kube.connect().sock as connection:
            return run_over_spdy(connection, path, protocol,
                                 ["error", "stdout", *(["resize"] if version >= 3 else [])])

    first, second, third, fourth = in_parallel(*(
        lambda version=version: run(version) for version in (1, 2, 3, 4)))
    assert {each["stdout"] for each in (first, second, third, fourth)} == {b"out\r\n"}
    for each in (second, third):
        assert each["error"].startswith(b"command terminated with non-zero exit code")
    assert json.loads(fourth["error"])["details"]["causes"][0]["message"] == "3"
