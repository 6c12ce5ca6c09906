"""Clients of exec, attach and port-forward in one chosen protocol, which kubectl cannot be."""

import base64
import collections
import struct
import zlib
from urllib.parse import urlencode

import websocket

STDIN, STDOUT, STDERR, STATUS, RESIZE = range(5)


def target(path, **query):
    return f"{path}?{urlencode(query, doseq=True)}"


class Channels:
    """A WebSocket on an open connection. `subprotocol` may be None."""

    def __init__(self, connection, path, subprotocol):
        self.socket = websocket.WebSocket()
        self.socket.connect(f"ws://node{path}", socket=connection,
                            subprotocols=[subprotocol] if subprotocol else None)
        self._base64 = "base64" in (subprotocol or "")

    def send(self, channel, data):
        if self._base64:
            self.socket.send(str(channel) + base64.b64encode(data).decode())
        else:
            self.socket.send_binary(bytes([channel]) + data)

    def receive(self):
        """The next message's channel and data, or None once the server has closed the socket."""
        kind, message = self.socket.recv_data()
        if kind == websocket.ABNF.OPCODE_CLOSE:
            return None
        if self._base64:
            assert kind == websocket.ABNF.OPCODE_TEXT
            return int(message[:1]), base64.b64decode(message[1:])
        assert kind == websocket.ABNF.OPCODE_BINARY
        return message[0], message[1:]

    def receive_until(self, channel, ending):
        received = bytearray()
        while not received.endswith(ending):
            number, data = self.receive()
            received += data if number == channel else b""
        return bytes(received)

    def receive_rest(self):
        """All that is still to come, by channel."""
        received = collections.defaultdict(bytes)
        while message := self.receive():
            received[message[0]] += message[1]
        return {channel: data for channel, data in received.items() if data}


def run_over_spdy(connection, path, protocol, stream_types):
    """Opens those streams, and gives what came on each until the server finished them all."""
    connection.sendall(f"POST {path} HTTP/1.1\r\nHost: node\r\nConnection: Upgrade\r\n"
                       f"Upgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: {protocol}\r\n\r\n"
                       .encode())
    with connection.makefile("rb") as incoming:
        head = b"".join(iter(incoming.readline, b"\r\n")).decode()
        assert " 101 " in head and f"X-Stream-Protocol-Version: {protocol}\r\n" in head, head
        streams = {1 + 2 * index: kind for index, kind in enumerate(stream_types)}
        compressor = zlib.compressobj()
        for stream, kind in streams.items():
            headers = struct.pack("!II10sI", 1, 10, b"streamtype", len(kind)) + kind.encode()
            body = (struct.pack("!IIH", stream, 0, 0) + compressor.compress(headers)
                    + compressor.flush(zlib.Z_SYNC_FLUSH))
            connection.sendall(struct.pack("!HHI", 0x8003, 1, len(body)) + body)
        received = dict.fromkeys(stream_types, b"")
        unfinished = {stream for stream, kind in streams.items() if kind != "resize"}
        while unfinished and (start := incoming.read(8)):
            stream, flags_and_size = struct.unpack("!II", start)
            body = incoming.read(flags_and_size & 0xffffff)
            if stream in streams:
                received[streams[stream]] += body
                unfinished -= {stream} if flags_and_size >> 24 & 1 else set()
        return received
