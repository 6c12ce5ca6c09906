"""The sockets: an HTTP server with libprocess's habits, and the agent's way to the master."""

import asyncio
import contextlib
import email.utils
import json
import logging
import os
import ssl
from collections.abc import Callable
from http import HTTPStatus

from .channel import Channel
from .flags import Fatal
from .web import JSON_TYPE, LINK_PATH, Refusal, Request, Response, not_found

Handler = Callable[[Request], Response]

_LONGEST_LINE = 1 << 28
# Mesos opens its port a moment before it has any routes.
STARTUP_SECONDS = 0.05
_BROKEN = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)


def _tls(side: ssl.Purpose) -> ssl.SSLContext | None:
    """As the LIBPROCESS_SSL_ variables ask. Servers' certificates are always checked."""
    def setting(name: str) -> str:
        return os.environ.get(f"LIBPROCESS_SSL_{name}", "")

    if setting("ENABLED") not in ("1", "true"):
        return None
    context = ssl.create_default_context(side, cafile=setting("CA_FILE") or None)
    context.load_cert_chain(setting("CERT_FILE"), setting("KEY_FILE"))
    if setting("REQUIRE_CLIENT_CERT") in ("1", "true"):
        context.verify_mode = ssl.CERT_REQUIRED
    return context


async def serve(ip: str, port: int, handler: Handler) -> None:
    """Returns once the routes are in place. The server lasts as long as the process."""
    routed = False

    def route(request: Request) -> Response:
        try:
            response = handler(request) if routed else not_found()
        except Refusal as refusal:
            response = refusal.response
        if response.status >= 400:
            logging.info("%s %s: %d %s", request.method, request.path, response.status,
                         response.body)
        return response

    try:
        await asyncio.start_server(lambda reader, writer: _converse(reader, writer, route),
                                   ip, port, limit=_LONGEST_LINE, reuse_address=True,
                                   ssl=_tls(ssl.Purpose.CLIENT_AUTH))
    except OSError as error:
        raise Fatal(f"Failed to bind on {ip}:{port}: {error}") from error
    await asyncio.sleep(STARTUP_SECONDS)
    routed = True


async def _read_request(reader: asyncio.StreamReader) -> Request | None:
    """`Expect: 100-continue` goes unanswered, as in Mesos."""
    with contextlib.suppress(*_BROKEN):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        method, target, _ = first.split(" ")
        headers = {name.lower(): value.strip()
                   for name, _, value in (line.partition(":") for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        if headers.get("transfer-encoding") == "chunked":
            while size := int((await reader.readline()).partition(b";")[0], 16):
                body += (await reader.readexactly(size + 2))[:size]
            await reader.readline()
        return Request(method, target.partition("?")[0], headers, body)
    return None


def _encode(response: Response) -> bytes:
    headers = {"Date": email.utils.formatdate(usegmt=True), **response.headers}
    is_text = isinstance(response.body, str)
    body = (response.body if isinstance(response.body, str)
            else json.dumps(response.body, separators=(",", ":"))).encode(errors="replace")
    if response.channel:
        headers |= {"Transfer-Encoding": "chunked", "Content-Type": JSON_TYPE}
    else:
        if body:
            headers["Content-Type"] = "text/plain; charset=utf-8" if is_text else JSON_TYPE
        headers["Content-Length"] = str(len(body))
    lines = [f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}",
             *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + body


def _chunk(event: bytes | None) -> bytes:
    record = b"" if event is None else b"%d\n%s" % (len(event), event)
    return b"%x\r\n%s\r\n" % (len(record), record)


async def _converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter,
                    route: Handler) -> None:
    """Goes on answering after a subscription, into the middle of its stream, as Mesos does."""
    streams: list[Channel] = []
    try:
        while request := await _read_request(reader):
            response = route(request)
            if response.channel and request.path == LINK_PATH:
                await _carry_link(reader, writer, response.channel)
                break
            writer.write(_encode(response))
            if response.channel:
                streams.append(response.channel)
                response.channel.attach(lambda event: writer.write(_chunk(event)))
            elif request.headers.get("connection", "").lower() == "close":
                break
    finally:
        writer.close()
        for stream in streams:
            stream.received(None)


async def _carry_link(reader: asyncio.StreamReader, writer: asyncio.StreamWriter,
                      link: Channel) -> None:
    """One JSON message a line, in both directions."""
    link.attach(lambda message: writer.write(message + b"\n") if message else writer.close())
    while link.is_open:
        try:
            line = await reader.readuntil()
        except _BROKEN:
            line = None
        link.received(line)
    writer.close()


async def dial(address: str, link: Channel) -> None:
    host, _, port = address.removeprefix("master@").rpartition(":")
    try:
        reader, writer = await asyncio.wait_for(asyncio.open_connection(
            host, port, limit=_LONGEST_LINE, ssl=_tls(ssl.Purpose.SERVER_AUTH)), timeout=2)
    except OSError:
        link.received(None)
        return
    writer.write(f"POST {LINK_PATH} HTTP/1.1\r\n\r\n".encode())
    await _carry_link(reader, writer, link)
