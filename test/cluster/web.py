"""HTTP over a socket that the caller opens, since the servers are in other namespaces."""

import http.client
import json
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

Json = Any


@dataclass(frozen=True)
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Json:
        return json.loads(self.body) if self.body else None


class HttpError(http.client.HTTPException):
    """A reply with a status of 400 or more."""

    def __init__(self, method: str, path: str, response: Response) -> None:
        super().__init__(f"{method} {path} gave {response.status}: {response.text.strip()[:2000]}")
        self.status = response.status
        self.response = response


def exchange(connected: socket.socket, authority: str, method: str, path: str, body: Json = None, *,
             query: Mapping[str, object] | None = None, headers: Mapping[str, str] | None = None,
             check: bool = True) -> Response:
    """Makes one request and closes the socket. A body that is not bytes is sent as JSON."""
    if query:
        path += "?" + urlencode(query, doseq=True)
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
        headers = {"Content-Type": "application/json", **(headers or {})}
    connection = http.client.HTTPConnection(authority)
    connection.sock = connected
    with connected:
        connection.request(method, path, body, dict(headers or {}))
        with connection.getresponse() as reply:
            response = Response(reply.status, reply.headers, reply.read())
    if check and response.status >= 400:
        raise HttpError(method, path, response)
    return response
