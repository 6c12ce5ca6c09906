"""What the two programs share as processes: start-up, failure, and a file that survives them."""

import asyncio
import json
import logging
import os
import signal
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, NoReturn

from . import flags
from .messages import VERSION, Json

Job = Coroutine[Any, Any, None]

_jobs: set[asyncio.Task[None]] = set()


def start(job: Job) -> None:
    """Runs a job in the background. The event loop alone would let it be collected."""
    task = asyncio.create_task(job)
    _jobs.add(task)
    task.add_done_callback(_jobs.discard)


def _abort(loop: asyncio.AbstractEventLoop, context: Json) -> NoReturn:
    """Exits, because a stand-in that went on after a bug of its own would mislead the tests."""
    loop.default_exception_handler(context)
    os._exit(1)


def run(kind: type[flags.Flags], main: Callable[[flags.Flags], Job]) -> None:
    async def guarded() -> None:
        asyncio.get_running_loop().set_exception_handler(_abort)
        await main(flags.parse(kind, sys.argv[1:], os.environ))

    if "--version" in sys.argv:
        print(f"mesos {VERSION} (stand-in)")
        return
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        asyncio.run(guarded())
    except flags.Fatal as error:
        sys.exit(str(error))


class StateFile:
    """Replaced atomically but never synced: it outlives a killed process, not a crashed host."""

    FORMAT = 1

    def __init__(self, path: Path) -> None:
        self._path = path

    def load(self) -> Json | None:
        if not self._path.exists():
            return None
        try:
            state: Json = json.loads(self._path.read_text())
            if state.pop("format", None) != self.FORMAT:
                raise ValueError(f"it is not of format {self.FORMAT}")
        except ValueError as error:
            raise flags.Fatal(f"Failed to recover from {self._path}: {error}; "
                              "remove it to start afresh") from error
        return state

    def save(self, state: Json) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._path.with_suffix(".new")
        draft.write_text(json.dumps({"format": self.FORMAT, **state}))
        draft.replace(self._path)
