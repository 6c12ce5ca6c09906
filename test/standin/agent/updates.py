"""Delivers each task's updates in order, one at a time, until the scheduler acknowledges them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..clock import Clock, Timer
from ..messages import TERMINAL_STATES, Json, unwrap

_FIRST_RETRY_SECONDS = 10.0
_LONGEST_RETRY_SECONDS = 600.0


@dataclass
class _Queue:
    framework_id: str
    pending: list[Json] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)
    retry: Timer | None = None

    def stop_retrying(self) -> None:
        if self.retry:
            self.retry.cancel()


class Updates:
    def __init__(self, clock: Clock, forward: Callable[[str, Json], None]) -> None:
        self._clock = clock
        self._forward = forward
        self._queues: dict[tuple[str, str], _Queue] = {}

    def add(self, framework_id: str, status: Json) -> None:
        queue = self._queues.setdefault((framework_id, unwrap(status, "task_id")),
                                        _Queue(framework_id))
        if status["uuid"] not in queue.seen:
            queue.seen.append(status["uuid"])
            queue.pending.append(status)
            if len(queue.pending) == 1:
                self._send(queue)

    def acknowledge(self, framework_id: str, task_id: str, uuid: str) -> bool:
        """Returns whether that was the task's last update."""
        queue = self._queues.get((framework_id, task_id))
        if not queue or not queue.pending or queue.pending[0]["uuid"] != uuid:
            return False
        if queue.pending.pop(0)["state"] in TERMINAL_STATES:
            self._queues.pop((framework_id, task_id)).stop_retrying()
            return True
        self._send(queue)
        return False

    def resend(self) -> None:
        for queue in self._queues.values():
            self._send(queue)

    def forget(self, framework_id: str) -> None:
        for key in [key for key in self._queues if key[0] == framework_id]:
            self._queues.pop(key).stop_retrying()

    def _send(self, queue: _Queue, wait: float = _FIRST_RETRY_SECONDS) -> None:
        queue.stop_retrying()
        if queue.pending:
            self._forward(queue.framework_id, queue.pending[0])
            queue.retry = self._clock.after(
                wait, lambda: self._send(queue, min(2 * wait, _LONGEST_RETRY_SECONDS)))

    def save(self, framework_id: str) -> Json:
        return {key[1]: [queue.pending, queue.seen]
                for key, queue in self._queues.items() if key[0] == framework_id}

    def restore(self, framework_id: str, saved: Json) -> None:
        for task_id, (pending, seen) in saved.items():
            self._queues[framework_id, task_id] = _Queue(framework_id, pending, seen)
