"""Time, behind an interface, so that recordings replay without waiting."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

Action = Callable[[], object]


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since the epoch."""

    def after(self, seconds: float, action: Action) -> Timer: ...

    def at_next_tick(self, interval: float, action: Action) -> None:
        """Runs the action once, at the next tick of a timer with this fixed interval."""


class LoopClock:
    def now(self) -> float:
        return time.time()

    def after(self, seconds: float, action: Action) -> Timer:
        return asyncio.get_running_loop().call_later(seconds, action)

    def at_next_tick(self, interval: float, action: Action) -> None:
        self.after(interval - self.now() % interval, action)
