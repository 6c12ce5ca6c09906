"""What the httpGet of a probe or a hook sends, as a server on the hub sees it."""

import contextlib
import socketserver
import threading
from collections import namedtuple

from cluster import wait_for
from pods import container

from .case import TIMEOUT

Request = namedtuple("Request", "target headers")


@contextlib.contextmanager
def recording_server(case, answer=lambda target, port: (200, None)):
    """Gives the fields of an httpGet that leads to it, and the list of the requests that came.

    `answer` gives a status and a Location.
    """
    requests = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            status, location = 400, None
            if self.rfile.peek(1).startswith(b"G"):
                first, *headers = iter(lambda: self.rfile.readline().decode().rstrip("\r\n"), "")
                requests.append(Request(first.split()[1], sorted(headers)))
                status, location = answer(requests[-1].target, port)
            self.wfile.write((f"HTTP/1.1 {status} Any\r\nContent-Length: 0\r\n"
                              + (f"Location: {location}\r\n" if location else "")
                              + "\r\n").encode())

    with socketserver.ThreadingTCPServer((case.hub.address, 0), Handler, False) as server:
        server.socket.close()
        server.socket = case.hub.open_socket()
        server.server_bind()
        server.server_activate()
        port = server.server_address[1]
        threading.Thread(target=server.serve_forever).start()
        try:
            yield {"host": case.hub.address, "port": port}, requests
        finally:
            server.shutdown()


def probing(*gets):
    """Containers that each make two of the requests, in probes that never restart them."""
    kinds = {"readinessProbe": {}, "livenessProbe": {"failureThreshold": 1000}}
    return [container(name=f"c{first}", **{
        kind: {"httpGet": get, "periodSeconds": 2, "timeoutSeconds": 30, **kinds[kind]}
        for kind, get in zip(kinds, gets[first:])}) for first in range(0, len(gets), len(kinds))]


def header_list(*pairs):
    return [{"name": name, "value": value} for name, value in pairs]


def test_a_path_is_read_as_a_url(case):
    targets = {
        "http://elsewhere.test:81/whole?a=b#part": "/whole?a=b",
        "//host/rest": "/rest",
        "kept/../as%2fit//is!": "/kept/../as%2fit//is!",
        '/a "b"|é%2f!?q={"c"}': '/a%20%22b%22%7C%C3%A9/%21?q={"c"}',
        "/100%?a=b#c": "/100%25%3Fa=b%23c",
        "?only=query": "/?only=query",
    }
    with recording_server(case) as (server, requests):
        case.start(*probing(*({**server, "path": path} for path in targets)))
        seen = wait_for("every probe", lambda: {request.target for request in requests},
                        until=lambda seen: len(seen) == len(targets), timeout=TIMEOUT)
    assert seen == set(targets.values())


def test_headers_are_tidied_and_an_empty_one_takes_the_default_away(case):
    given = header_list(("x-api-KEY", " a b "), ("X-Api-Key", "c"), ("X-Empty", ""), ("accept", ""),
                        ("user-agent", ""), ("host", ""), ("Content-Length", "5"))
    with recording_server(case) as (server, requests):
        case.start(*probing({**server, "httpHeaders": given})).ready()
    assert [header.strip() for header in requests[0].headers] == [
        "Connection: close", "Host: {host}:{port}".format(**server), "X-Api-Key: a b",
        "X-Api-Key: c", "X-Empty:"]


def test_redirects_are_resolved_as_urls(case):
    def answer(target, port):
        return {"/a/b/start": (301, "../up/./page#part"),
                "/a/up/page": (303, "?next=1"),
                "/a/up/page?next=1": (307, "/with space"),
                "/with%20space": (308, f"HTTP://{case.hub.address}:{port}/x/../last"),
                "/last": (300, "/never")}.get(target, (404, None))

    with recording_server(case, answer) as (server, requests):
        case.start(*probing({**server, "path": "/a/b/start",
                             "httpHeaders": header_list(("Host", "web.test"))}))
        wait_for("a second probe", lambda: len(requests) >= 6, timeout=TIMEOUT)
    assert [(request.target, "Host: web.test" in request.headers) for request in requests[:6]] == [
        ("/a/b/start", True), ("/a/up/page", True), ("/a/up/page?next=1", True),
        ("/with%20space", True), ("/last", False), ("/a/b/start", True)]


def test_a_probe_makes_ten_requests_at_most(case):
    with recording_server(case, lambda target, _: (302, f"/{int(target[1:]) + 1}")) as (
            server, requests):
        case.start(*probing({**server, "path": "/1"})).warning(
            "Unhealthy", "stopped after 10 redirects")
    assert max(int(request.target[1:]) for request in requests) == 10


def test_a_hook_names_itself_and_falls_back_to_http_without_its_credentials(case):
    with recording_server(case) as (server, requests):
        pod = case.start(container(lifecycle={"postStart": {"httpGet": {
            **server, "scheme": "HTTPS",
            "httpHeaders": header_list(("Authorization", "secret"), ("X-Kept", "yes"))}}}))
        wait_for("the hook", lambda: requests or any(
            event["reason"] == "FailedPostStartHook" for event in pod.events), timeout=TIMEOUT)
    [request] = requests
    assert [header.split("/")[0] for header in request.headers
            if not header.startswith(("Accept", "Connection"))] == [
        "Host: {host}:{port}".format(**server), "User-Agent: kube-lifecycle", "X-Kept: yes"]
