"""Finds in a cluster's logs the warnings that one of Minion's event loops has stalled."""

import re
from collections.abc import Iterable
from pathlib import Path

from .waiting import scaled

_WARNING = re.compile(r"the event loop has been (blocked|busy) for (?:(\d+)m)?(\d+)s")
LONGEST_STALL = 4


def _is_too_long(line: str) -> bool:
    if not (found := _WARNING.search(line)):
        return False
    # A slow machine takes longer to compute, but no longer to block, so only "busy" is scaled.
    limit = scaled(LONGEST_STALL) if found[1] == "busy" else LONGEST_STALL
    return int(found[2] or 0) * 60 + int(found[3]) >= limit


class StallFinder:
    """Reads each line of a log once, and keeps the stalls that it finds until `take` is called."""

    def __init__(self) -> None:
        self._read_up_to: dict[tuple[Path, int], int] = {}
        self._found: list[str] = []

    def read(self, logs: Iterable[Path]) -> None:
        for path in logs:
            try:
                self._read_new_lines(path)
            except FileNotFoundError:
                continue

    def take(self) -> list[str]:
        found, self._found = self._found, []
        return found

    def _read_new_lines(self, path: Path) -> None:
        if not path.is_file():
            return
        status = path.stat()
        key = (path, status.st_ino)
        start = self._read_up_to.get(key, 0)
        with path.open("rb") as file:
            file.seek(start if start <= status.st_size else 0)
            text = file.read()
            self._read_up_to[key] = file.tell() - len(text.rpartition(b"\n")[2])
        if b"the event loop" in text:
            lines = text.decode(errors="replace").split("\n")[:-1]
            self._found += [f"{path}: {line}" for line in lines if _is_too_long(line)]


STALLS = StallFinder()
