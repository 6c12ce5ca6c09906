"""One end of a lasting connection: an event stream, or the link between agent and master."""

import json
from collections.abc import Callable

from .clock import Clock
from .messages import Json

# Takes one encoded message, or None at the end.
Sink = Callable[[bytes | None], object]


class Channel:
    """What is sent before the transport attaches is kept; what is sent after the end is lost."""

    def __init__(self) -> None:
        self.is_open = True
        self.on_message: Callable[[Json], object] = lambda message: None
        self.on_lost: Callable[[], object] = lambda: None
        self._backlog: list[bytes | None] = []
        self._sink: Sink = self._backlog.append

    def attach(self, sink: Sink) -> None:
        self._sink = sink
        while self._backlog:
            sink(self._backlog.pop(0))

    def send(self, message: Json) -> None:
        if self.is_open:
            self._sink(json.dumps(message, separators=(",", ":")).encode())

    def send_heartbeats(self, clock: Clock, interval: float, at_once: bool = True) -> None:
        if at_once:
            self.send({"type": "HEARTBEAT"})
        if self.is_open:
            clock.after(interval, lambda: self.send_heartbeats(clock, interval))

    def end(self) -> None:
        if self.is_open:
            self.is_open = False
            self._sink(None)

    def received(self, data: bytes | None) -> None:
        """Called by the transport with a message, or with None when the peer is gone."""
        if not self.is_open:
            return
        if data is None:
            self.is_open = False
            self.on_lost()
        else:
            self.on_message(json.loads(data))
