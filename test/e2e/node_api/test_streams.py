"""kubectl logs, exec, attach, debug, cp and port-forward."""

import contextlib
import functools
import json
import random
import re
import socket
import struct

import pytest
import websocket

from cluster import BUSYBOX_IMAGE, in_parallel, wait_for
from pods import container_status, wait_until_ready
from stream_clients import STATUS, STDIN, STDOUT, Channels, target

from .clients import PORT, executor_memory, forwarded_port, tls_of


def test_logs_with_tail_limit_timestamps_and_since(kubectl):
    def logs(*options):
        return kubectl("logs", "box", *options).stdout

    assert logs() == logs("--since=1h") == "one\ntwo\nthree\n"
    assert logs("--tail=1") == "three\n"
    assert logs("--tail=0") == logs("--since-time=2200-01-01T00:00:00Z") == ""
    assert logs("--limit-bytes=6", "--follow") == "one\ntw"
    assert re.fullmatch(r"(\d{4}-\d\d-\d\dT[\d:]{8}\.\d{9}Z \w+\n){3}", logs("--timestamps"))


def test_logs_of_a_finished_pod_hold_both_streams_and_whole_lines(kubectl, kube):
    kube.wait_for_phase("done", "Succeeded")
    assert "oops\n" in kubectl("logs", "done", "--follow").stdout
    assert kubectl("logs", "done").stdout.replace("oops\n", "") == "x" * 40000 + "\n"
    stamped = re.sub(r"[\d:.TZ-]{30} oops\n", "", kubectl("logs", "done", "--timestamps").stdout)
    assert stamped[31:] == "x" * 40000 + "\n"


def test_logs_of_the_previous_run(kubectl, kube):
    wait_for("its second run", lambda: container_status(kube.get("pods", "again")),
             until=lambda status: status["restartCount"] == 1 and status["ready"])
    assert kubectl("logs", "again", "--previous").stdout == "first\n"
    wait_for("its output", lambda: kubectl("logs", "again").stdout == "second\n")


def test_refusals_say_why(kubectl, kube):
    def refusal(*arguments):
        result = kubectl(*arguments, check=False)
        assert result.returncode != 0
        return result.stderr

    assert 'previous terminated container "main" in pod "box" not found' in refusal(
        "logs", "box", "--previous")
    wait_for("the reason", lambda: refusal("logs", "stuck"),
             until=lambda text: "is waiting to start: ErrImageNeverPull" in text)
    assert "it is not running" in refusal("exec", "stuck", "--", "true")


def test_exec_keeps_streams_arguments_and_exit_codes(kubectl):
    awkward = "a b&c=%41+é\n'\"$HOME"
    result = kubectl("exec", "box", "--", "sh", "-c", 'printf "%s|" "$@"; echo err >&2; exit 42',
                     "sh", awkward, "", check=False)
    assert (result.returncode, result.stdout) == (42, awkward + "||")
    assert result.stderr == "err\ncommand terminated with exit code 42\n"
    assert kubectl("exec", "-i", "box", "--", "wc", "-c", input="12345").stdout == "5\n"
    missing = kubectl("exec", "box", "--", "absent", check=False)
    assert missing.returncode == 126 and "not found" in missing.stdout + missing.stderr


def test_exec_ends_with_a_command_that_leaves_its_input_unread(kubectl):
    assert kubectl("exec", "-i", "box", "--", "head", "-c3", input="y" * 5_000_000).stdout == "yyy"


def test_exec_from_a_kubectl_that_speaks_spdy_itself(minion, control_plane, kube):
    result = control_plane.hub.run(
        control_plane.programs["kubectl"], f"--kubeconfig={kube.kubeconfig}", "exec", "-i", "box",
        f"--namespace={kube.namespace}", "--", "sh", "-c", "cat; exit 3", input="in", check=False,
        env={"KUBECTL_REMOTE_COMMAND_WEBSOCKETS": "false",
             "HOME": str(control_plane.hub.directory)})
    assert (result.returncode, result.stdout) == (3, "in")


def test_exec_on_a_terminal_follows_its_size(start):
    shell = start("exec", "-it", "box", "--", "sh", size=(30, 100))
    shell.expect("# ")
    shell.expect("30 100", typing="stty size\n")
    shell.resize(41, 132)
    shell.expect("41 132", typing="stty size\n")
    shell.type("stty raw; echo $((6 * 7))raw; head -c2 | od -An -tx1; exit 7\n")
    shell.expect("42raw")
    shell.type("\x10\x11")
    shell.expect("10 11")
    assert shell.exit_code() == 7


def test_a_terminal_whose_client_has_gone_is_hung_up(start, kubectl):
    shell = start("exec", "-it", "box", "--", "sh", "-c", "echo up; exec sleep 4321", size=(24, 80))
    shell.expect("up\r")
    assert "4321" in kubectl("exec", "box", "--", "ps").stdout
    shell.process.kill()
    wait_for("the command to end", lambda: "4321" not in kubectl("exec", "box", "--", "ps").stdout)


def test_attach_feeds_a_container_whose_log_is_followed(start, kube):
    wait_until_ready(kube, "reader")
    log = start("logs", "--follow", "reader")
    attached = start("attach", "-i", "reader")
    attached.type("hello\n")
    attached.expect("got hello\n")
    log.expect("got hello\n")
    attached.process.stdin.close()
    attached.expect("end\n")
    log.expect("end\n")
    assert (attached.exit_code(), log.exit_code()) == (0, 0)


def test_run_prints_all_of_a_large_last_output(minion, kubectl):
    result = kubectl("run", "counter", "--stdin", "--quiet", "--rm", "--restart=Never",
                     f"--image={BUSYBOX_IMAGE}",
                     f"--overrides={json.dumps({'spec': {'nodeName': minion.node.name}})}",
                     "--", "sh", "-c", "cat; seq 200000")
    assert result.stdout == "".join(f"{number + 1}\n" for number in range(200000))


def test_attach_to_a_terminal_leaves_the_container_running(start, kube, kubectl):
    wait_until_ready(kube, "shell")
    shell = start("attach", "-it", "shell", size=(33, 111))
    shell.expect("33 111", typing="stty size\n")
    shell.process.kill()
    assert "33 111\n" in kubectl("logs", "shell").stdout
    start("attach", "-it", "shell", size=(20, 60)).expect("20 60", typing="stty size\n")
    assert container_status(kube.get("pods", "shell"))["restartCount"] == 0


def test_debug_attaches_to_an_ephemeral_container(start):
    debugger = start("debug", "-i", "again", f"--image={BUSYBOX_IMAGE}", "--profile=legacy",
                     "--image-pull-policy=Never", "--", "sh")
    debugger.expect("42\n", typing="echo $((6 * 7))\n")


def test_cp_there_and_back(kubectl, tmp_path):
    content = random.Random(1).randbytes(12 << 20)
    (tmp_path / "out").write_bytes(content)
    kubectl("cp", tmp_path / "out", "box:/tmp/copy")
    kubectl("cp", "box:/tmp/copy", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == content


def test_port_forward_reaches_the_pods_loopback(start, parts):
    port = forwarded_port(start("port-forward", "box", ":8080"))
    fetch = functools.partial(parts.hub.http, f"http://127.0.0.1:{port}/")
    for _ in range(12):  # More in all than the node serves at once.
        assert [reply.text for reply in in_parallel(*[fetch] * 10)] == ["hello\n"] * 10


def test_port_forward_carries_much_both_ways_and_a_half_close(start, parts):
    content = random.Random(2).randbytes(8 << 20)
    port = forwarded_port(start("port-forward", "box", ":7000"))
    with parts.hub.connect("127.0.0.1", port) as connection, connection.makefile("rb") as echo:
        def send():
            connection.sendall(content)
            connection.shutdown(socket.SHUT_WR)

        assert in_parallel(send, echo.read)[1] == content


def test_port_forward_to_a_closed_port_says_so(start, parts):
    forwarding = start("port-forward", "box", ":9")
    with parts.hub.connect("127.0.0.1", forwarded_port(forwarding)):
        forwarding.expect("error forwarding port 9 to pod .*Connection refused")


def test_a_static_pod_is_reached_through_its_mirror(minion, kube, kubectl, start, parts):
    name = f"fixed-{minion.node.name}"
    wait_until_ready(kube, name)
    wait_for("its log", lambda: kubectl("logs", name).stdout == "one\ntwo\nthree\n")
    assert kubectl("exec", name, "--", "echo", "inside").stdout == "inside\n"
    port = forwarded_port(start("port-forward", name, ":8080"))
    assert parts.hub.http(f"http://127.0.0.1:{port}/").text == "hello\n"


@pytest.fixture
def channels(minion, parts, kube):
    """Opens a WebSocket to the node itself, for the pod "box"."""
    with contextlib.ExitStack() as stack:
        def open_channels(route, subprotocol, identity=parts.credentials.admin, **query):
            connection = stack.enter_context(
                parts.hub.connect(minion.node.address, PORT, tls=tls_of(identity)))
            path = f"/{route}/{kube.namespace}/box" + ("/main" if route == "exec" else "")
            return Channels(connection, target(path, **query), subprotocol)

        yield open_channels


def test_version_5_over_websocket_can_end_the_input(channels):
    remote = channels("exec", "v5.channel.k8s.io", command=["wc", "-c"], input=1, output=1)
    remote.send(STDIN, b"12345")
    remote.send(255, bytes([STDIN]))
    received = remote.receive_rest()
    assert (received[STDOUT], json.loads(received[STATUS])["status"]) == (b"5\n", "Success")


def test_a_websocket_is_refused_for_bad_ports_or_without_the_verb_create(channels, parts, kube):
    role = kube.create({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
        "metadata": {"name": kube.namespace},
        "rules": [{"apiGroups": [""], "resources": ["nodes/proxy"], "verbs": ["get"]}]})
    kube.kubectl("create", "clusterrolebinding", kube.namespace, "--user=onlooker",
                 f"--clusterrole={role['metadata']['name']}")
    onlooker = parts.credentials.authority.issue("onlooker")
    for status, route, query in [
            (403, "exec", {"identity": onlooker, "command": "id", "output": 1}),
            (400, "portForward", {}), (400, "portForward", {"port": "80,0"}),
            (400, "portForward", {"port": list(range(1, 42))})]:
        with pytest.raises(websocket.WebSocketBadStatusException) as refusal:
            channels(route, None, **query)
        assert refusal.value.status_code == status


def test_a_websocket_that_breaks_the_protocol_is_closed_and_its_terminal_hung_up(channels, kubectl):
    for offence in (lambda client: client.send("0not base64"),
                    lambda client: client.sock.sendall(b"\xff" * 100)):
        remote = channels("exec", "base64.channel.k8s.io", input=1, output=1, tty=1,
                          command=["sh", "-c", "echo up; exec sleep 8765"])
        remote.receive_until(STDOUT, b"up\r\n")
        offence(remote.socket)
        while remote.socket.sock.recv(4096):
            pass
        wait_for("its end", lambda: "8765" not in kubectl("exec", "box", "--", "ps").stdout)


def test_a_websocket_is_held_up_in_both_directions_and_costs_no_memory(channels, minion):
    before = executor_memory(minion.node)
    connection = channels("portForward", None, port=7000).socket.sock
    # One message of a terabyte, whose echo is never read.
    connection.sendall(struct.pack("!BBQI", 0x82, 0xff, 1 << 40, 0))
    connection.settimeout(2)
    with pytest.raises(TimeoutError):
        for _ in range(100):
            connection.sendall(bytes(1 << 20))
    assert executor_memory(minion.node) - before < 16 << 20
