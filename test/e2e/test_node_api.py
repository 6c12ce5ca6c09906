"""The node's API, through a real kubectl and API server and directly, on a node without Mesos."""

import contextlib
import functools
import json
import random
import re
import socket
from pathlib import Path

import pytest

from cluster import BUSYBOX_IMAGE, binary, is_ready, minion_status, wait_for
from cluster.minion import is_sanitized
from cluster.pki import Authority
from cluster.waiting import in_parallel
from node_api import PORT, forwarded_port, running_kubectl, tls_of
from pods import UNTIL_STOPPED, container, container_status, minion_process, pod, wait_until_ready

SERVERS = "httpd -p 127.0.0.1:8080 -h /www; nc -ll -p 7000 -e cat & "
TALK = "echo one; echo two; echo three; "
LONG_LINE = "head -c 40000 /dev/zero | tr '\\0' x; echo; echo oops >&2; "
PODS = [
    pod("box", container(SERVERS + TALK + UNTIL_STOPPED, resources={"limits": {"memory": "96Mi"}},
                         env=[{"name": "PASSWORD", "value": "s3cret"}])),
    pod("done", container(LONG_LINE), restartPolicy="Never"),
    pod("again", container("if [ -e /state/ran ]; then echo second; " + UNTIL_STOPPED
                           + "; fi; touch /state/ran; echo first",
                           volumeMounts=[{"name": "state", "mountPath": "/state"}]),
        volumes=[{"name": "state", "emptyDir": {}}]),
    pod("reader", container("while read line; do echo got $line; done; echo end", stdin=True,
                            stdinOnce=True), restartPolicy="Never"),
    pod("shell", container("exec sh", stdin=True, tty=True)),
    pod("stuck", container(image="minion.test/absent:1", imagePullPolicy="Never")),
]


@pytest.fixture(scope="module")
def kube(control_plane):
    """One namespace for all the tests, which share its pods."""
    client = control_plane.new_namespace()
    yield client
    client.delete("pods", grace=0)
    client.delete("namespaces", client.namespace)


@pytest.fixture(scope="module")
def minion(parts, control_plane, shared_docker_node, kube, tmp_path_factory):
    node = shared_docker_node
    manifests = tmp_path_factory.mktemp("static")
    (manifests / "fixed.json").write_text(json.dumps(pod(
        "fixed", container(SERVERS + TALK + UNTIL_STOPPED), hostNetwork=True,
        metadata={"namespace": kube.namespace})))
    minion = parts.start_minion(node, "--run-proxy=false", f"--static-pods-config={manifests}",
                                joined=True)
    wait_for("the node to be ready", lambda: kube.get("nodes", node.name), until=is_ready)
    for manifest in PODS:
        kube.create({**manifest, "spec": {**manifest["spec"], "nodeName": node.name}})
    wait_until_ready(kube, "box")
    wait_for("the servers in the pod", lambda: kube.kubectl("exec", "box", "--", "netstat", "-ltn"),
             until=lambda result: ":7000" in result.stdout)
    yield minion
    restarts = minion_process(node, "executor")["restarts"]
    minion.stop()
    node.docker.remove_containers()
    control_plane.admin.delete("nodes", node.name)
    assert restarts == 0


@pytest.fixture
def kubectl(minion, kube):
    return kube.kubectl


@pytest.fixture
def start(minion, control_plane, kube):
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            running_kubectl(control_plane, kube, *arguments, **options))


@pytest.fixture
def ask(parts, minion):
    def request(path, method="GET", identity=parts.credentials.admin, port=PORT, **options):
        return parts.hub.http(f"https://{minion.node.address}:{port}{path}", method,
                              tls=tls_of(identity), check=False, **options)
    return request


def executor_memory(node):
    status = Path(f"/proc/{minion_process(node, 'executor')['pid']}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+) kB", status)[1]) << 10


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


def test_a_reader_that_stops_holds_up_the_writer_and_costs_no_memory(minion, start, kubectl):
    before = executor_memory(minion.node)
    start("exec", "box", "--", "dd", "if=/dev/zero", "bs=64k", "count=16384").expect("\0")
    counts = []

    def written():
        counts.append(kubectl("exec", "box", "--", "sh", "-c",
                              "grep wchar /proc/$(pidof dd)/io").stdout)
        return counts[-3:]

    wait_for("dd to be held up", written, until=lambda last: last == [last[0]] * 3)
    assert int(counts[-1].split()[1]) < 100 << 20
    assert executor_memory(minion.node) - before < 16 << 20


def test_pods_and_usage(minion, kube):
    def get(path):
        return kube.request("GET", f"/api/v1/nodes/{minion.node.name}/proxy/{path}")

    assert "s3cret" not in get("pods").text
    listed = {item["metadata"]["name"]: item for item in get("pods").json()["items"]}
    known = kube.get("pods", "box")
    assert listed["box"]["metadata"]["uid"] == known["metadata"]["uid"]
    assert listed["box"]["status"]["podIPs"] == known["status"]["podIPs"]
    assert listed["box"]["spec"]["containers"][0]["resources"]["limits"] == {"memory": "96Mi"}

    def usage():
        [box] = [entry for entry in get("stats/summary").json()["pods"]
                 if entry["podRef"]["name"] == "box"]
        [main] = box["containers"]
        assert main["memory"]["workingSetBytes"] + main["memory"]["availableBytes"] == 96 << 20
        return main["cpu"]["usageCoreNanoSeconds"], main["memory"]["workingSetBytes"]

    cpu_before, _ = usage()
    kube.kubectl("exec", "box", "--", "dd", "if=/dev/urandom", "of=/dev/shm/a", "bs=1M", "count=30")
    cpu, memory = usage()
    assert cpu > cpu_before and memory > 30 << 20

    metrics = {line.split()[0]: float(line.split()[1])
               for line in get("metrics/resource").text.splitlines() if line[0] != "#"}
    labels = f'{{container="main",namespace="{kube.namespace}",pod="box"}}'
    assert metrics["container_cpu_usage_seconds_total" + labels] == pytest.approx(cpu / 1e9, abs=.2)
    assert 30 << 20 < metrics["container_memory_working_set_bytes" + labels] < 96 << 20
    assert metrics["node_memory_working_set_bytes"] > memory
    assert metrics["resource_scrape_error"] == 0


def test_only_health_is_open_to_strangers(ask, kube, parts, tmp_path):
    assert ask("/healthz", identity=None).text == "ok"
    box = f"{kube.namespace}/box"
    for path in ("/pods", "/metrics/resource", "/stats/summary", f"/containerLogs/{box}/main",
                 f"/exec/{box}/main?command=id&output=1", f"/attach/{box}/main?output=1",
                 f"/portForward/{box}", "/healthz/../pods", "/other"):
        assert ask(path, identity=None).status == 401
    forged = Authority(tmp_path / "other").issue("admin", ["system:masters"])
    for_a_server = parts.credentials.authority.issue("web", ["system:masters"], serves=["DNS:web"],
                                                     client=False)
    for identity in (forged, for_a_server):
        reply = ask("/pods", identity=identity)
        assert reply.status == 401 and "client certificate is not accepted" in reply.text
    assert ask("/pods", identity=None, headers={"Authorization": "Bearer guess"}).status == 401


def test_each_route_takes_its_own_permission(ask, kube, parts, request):
    name = f"{kube.namespace}-watcher"
    kube.kubectl("create", "clusterrole", name, "--verb=get",
                 "--resource=nodes/metrics,nodes/proxy")
    kube.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}",
                 f"--serviceaccount={kube.namespace}:default")
    request.addfinalizer(lambda: kube.kubectl("delete", "clusterrole,clusterrolebinding", name))
    token = kube.kubectl("create", "token", "default").stdout.strip()
    as_watcher = functools.partial(ask, identity=None, headers={"Authorization": f"Bearer {token}"})
    wait_for("the role to apply", lambda: as_watcher("/metrics/resource").status == 200)
    assert as_watcher(f"/containerLogs/{kube.namespace}/box/main").text == "one\ntwo\nthree\n"
    assert as_watcher("/pods").status == 200
    assert "may not get nodes/stats" in as_watcher("/stats/summary").text
    for method in ("GET", "POST"):
        reply = as_watcher(f"/exec/{kube.namespace}/box/main?command=id&output=1", method)
        assert reply.status == 403 and "may not create nodes/proxy" in reply.text
    assert ask("/pods", identity=parts.credentials.authority.issue("nobody")).status == 403


def test_bad_requests_get_their_reason(ask, kube):
    box = f"{kube.namespace}/box/main"
    for path, headers, status, words in [
            ("/configz", {}, 404, "does not serve /configz"),
            (f"/containerLogs/{kube.namespace}/absent/main", {}, 404, "does not exist"),
            (f"/containerLogs/{kube.namespace}/box/POD", {}, 404, "there is no container"),
            (f"/containerLogs/{box}?tailLines=many", {}, 400, "tailLines"),
            (f"/exec/{box}?command=id&output=1", {}, 400, "must upgrade"),
            (f"/exec/{box}?command=id&output=1", {"Upgrade": "websocket"}, 501, "no WebSocket"),
            ("/pods", {"X-Filler": "x" * 70_000}, 431, "over 64Ki")]:
        reply = ask(path, headers=headers)
        assert reply.status == status and words in reply.text


def test_idle_and_garbled_connections_keep_nobody_out(minion, parts, kube, kubectl):
    connect = functools.partial(parts.hub.connect, minion.node.address, PORT)
    tls = tls_of(parts.credentials.admin)
    upgrade = (f"POST /portForward/{kube.namespace}/box HTTP/1.1\r\nUpgrade: SPDY/3.1\r\n"
               "X-Stream-Protocol-Version: portforward.k8s.io\r\n\r\n").encode()
    for sent, answer in [(b"\x00\xff\r\n\r\n", b"HTTP/1.1 400 "),
                         (upgrade + b"\xff" * 100, b"HTTP/1.1 101 ")]:
        with connect(tls=tls) as garbled, garbled.makefile("rb") as reply:
            garbled.sendall(sent)
            assert reply.read().startswith(answer)
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(connect()) for _ in range(80)]
        assert kubectl("logs", "box", "--tail=1").stdout == "three\n"
        assert idle[0].recv(1) == b""


@pytest.mark.parametrize("first_bytes", [b"", b"\x16\x03\x01"], ids=["silent", "in-handshake"])
@pytest.mark.parametrize("own_host", [False, True], ids=["another-host", "the-same-host"])
def test_health_does_not_wait_behind_stalled_connections(minion, parts, ask, first_bytes, own_host):
    def still_open(connection):
        connection.setblocking(False)
        try:
            return connection.recv(100) != b""
        except OSError as error:
            return isinstance(error, BlockingIOError)

    with contextlib.ExitStack() as stack:
        crowd = parts.hub if own_host else minion.node
        stalled = []
        for _ in range(512):
            stalled.append(stack.enter_context(crowd.connect(minion.node.address, PORT)))
            with contextlib.suppress(ConnectionError):
                stalled[-1].sendall(first_bytes)
        assert ask("/healthz", identity=None).text == "ok"
        # Had it waited for its turn, no more than the last 48 would be left.
        assert 48 < sum(map(still_open, stalled)) <= 48 + 192


@pytest.fixture
def follow(minion, parts):
    """Asks for a pod's log, and gives the status with the connection, which is read no further."""
    tls = tls_of(parts.credentials.admin)
    with contextlib.ExitStack() as stack:
        def request(namespace, name):
            connection = stack.enter_context(parts.hub.connect(minion.node.address, PORT, tls=tls))
            connection.sendall(
                f"GET /containerLogs/{namespace}/{name}/main?follow=true HTTP/1.1\r\n\r\n".encode())
            return int(connection.recv(100).split()[1]), connection

        yield request


def test_one_namespace_may_take_all_seats_and_shuts_nobody_out(minion, control_plane, kubectl, ask,
                                                               follow, kube, request):
    greedy = control_plane.new_namespace()
    request.addfinalizer(lambda: greedy.delete("pods", grace=0))
    noise = "yes $(seq -s . 300) | head -n 400; touch /done; "
    greedy.create(pod("noisy", container(noise + UNTIL_STOPPED), nodeName=minion.node.name))
    wait_for("its log to be written", lambda: greedy.kubectl(
        "exec", "noisy", "--", "ls", "/done", check=False).returncode == 0)

    before = executor_memory(minion.node)
    statuses, connections = zip(*(follow(greedy.namespace, "noisy") for _ in range(196)))
    assert statuses[:170] == (200,) * 170 and statuses[192:] == (429,) * 4
    assert "has its share" in ask(f"/containerLogs/{greedy.namespace}/noisy/main").text

    assert ask("/healthz", identity=None).text == "ok"
    assert kubectl("logs", "box", "--tail=1").stdout == "three\n"
    assert kubectl("exec", "box", "--", "echo", "in").stdout == "in\n"
    assert ask("/stats/summary").status == 200
    assert [follow(kube.namespace, "box")[0] for _ in range(80)] == [200] * 80
    if not is_sanitized():
        assert executor_memory(minion.node) - before < 24 << 20

    for connection in connections:
        connection.close()
    wait_for("its seats to come back", lambda: greedy.kubectl(
        "logs", "noisy", "--tail=1", check=False).returncode == 0)


@pytest.mark.full
def test_a_full_node_serves_a_follower_on_each_pod(minion, control_plane, follow, kube, request):
    many = control_plane.new_namespace()
    request.addfinalizer(lambda: many.delete("pods", grace=0))
    names = [f"pod-{number}" for number in range(110 - len(PODS) - 1)]
    for name in names:
        many.create(pod(name, container("echo hello; exec sleep inf"), nodeName=minion.node.name,
                        hostNetwork=True, terminationGracePeriodSeconds=0))
    wait_for("the pods to be ready", lambda: sum(map(is_ready, many.list("pods"))),
             until=lambda ready: ready == len(names), timeout=600)
    assert 429 in [follow(kube.namespace, "box")[0] for _ in range(193)]
    followers = [follow(many.namespace, name) for name in names]
    assert {status for status, _ in followers} == {200}
    for _, connection in followers:
        received = b""
        while b"hello" not in received:
            received += (piece := connection.recv(100))
            assert piece


def test_what_a_kubelet_left_on_the_node_is_cleared(minion, control_plane):
    admin = control_plane.admin
    left = {"features": {"supplementalGroupsPolicy": True}, "images": [{"names": ["big:1"]}],
            "runtimeHandlers": [{"name": "runc", "features": {"userNamespaces": True}}],
            "volumesInUse": ["kubernetes.io/csi/disks^one"], "declaredFeatures": ["Newer"]}
    capacity = {"hugepages-2Mi": "1Gi", "example.com/dongle": "4"}
    admin.request("PATCH", admin.path("nodes", minion.node.name) + "/status",
                  {"status": {**left, "capacity": capacity}},
                  headers={"Content-Type": "application/merge-patch+json"})
    status = wait_for("them to go", lambda: admin.get("nodes", minion.node.name)["status"],
                      until=lambda status: not left.keys() & status.keys())
    assert status["capacity"].keys() & capacity.keys() == {"example.com/dongle"}
    assert "cpu" in status["capacity"]


def test_a_taken_port_stops_no_pod_and_then_serves_as_the_flags_say(parts, kube, tmp_path):
    node = parts.add_node("crowded")
    node.start_docker()
    own = Authority(tmp_path / "own")
    serving = own.issue("crowded", serves=[f"IP:{node.address}"])
    trusted = tmp_path / "clients.crt"
    trusted.write_text(own.certificate.read_text())
    with node.open_socket() as squatter:
        squatter.bind((node.address, 20250))
        squatter.listen()
        minion = parts.start_minion(
            node, "--run-proxy=false", "--port=20250", f"--client-ca-file={trusted}",
            f"--address={node.address}",
            f"--tls-cert-file={serving.certificate}", f"--tls-private-key-file={serving.key}",
            joined=True)
        try:
            kube.create(pod("lodger", nodeName=node.name))
            wait_until_ready(kube, "lodger")
            wait_for("the problem", lambda: "port 20250: Address already in use" in json.dumps(
                minion_status(node)))
            endpoints = kube.get("nodes", node.name)["status"]["daemonEndpoints"]
            assert endpoints == {"kubeletEndpoint": {"Port": 20250}}
            squatter.close()
            wait_for("the problem to end", lambda: "in use" not in json.dumps(minion_status(node)))

            get = functools.partial(parts.hub.http, f"https://{node.address}:20250/pods")
            assert "lodger" in get(tls=own.issue("admin", ["system:masters"]).tls()).text
            assert get(tls=tls_of(parts.credentials.admin), check=False).status == 401
            trusted.write_text(parts.credentials.authority.certificate.read_text())
            wait_for("the new authority", lambda: get(tls=tls_of(parts.credentials.admin)))
            with pytest.raises(ConnectionRefusedError):
                node.connect("127.0.0.1", 20250)
        finally:
            minion.stop()
            node.docker.remove_containers()
            node.docker.daemon.stop()
            kube.delete("nodes", node.name)


def test_a_certificate_that_cannot_be_used_stops_the_start(parts, shared_docker_node, tmp_path):
    one, other = (parts.credentials.authority.issue(name) for name in ("one", "other"))
    for flags, words in [
            ([f"--client-ca-file={one.key}"], "--client-ca-file: there is no certificate"),
            ([f"--tls-cert-file={one.certificate}"], "give both or neither"),
            ([f"--tls-cert-file={one.certificate}", f"--tls-private-key-file={other.key}"],
             "cannot be used together")]:
        result = shared_docker_node.run(binary("minion"), "run", f"--root-dir={tmp_path}/root",
                                        f"--runtime-dir={tmp_path}/run", *flags, check=False)
        assert result.returncode == 78 and words in result.stderr


def test_nobody_gets_in_while_the_api_server_cannot_be_asked(parts, tmp_path):
    node = parts.add_node("alone")
    admin = parts.credentials.admin
    kubeconfig = admin.write_kubeconfig(tmp_path / "kubeconfig", "https://127.0.0.1:1")
    minion = parts.start_minion(node, "--run-proxy=false", f"--kubeconfig={kubeconfig}")
    try:
        reply = wait_for("an answer", lambda: parts.hub.http(
            f"https://{node.address}:{PORT}/pods", tls=tls_of(admin), check=False))
        assert reply.status == 503 and "does not reach the API server" in reply.text
    finally:
        minion.stop()
