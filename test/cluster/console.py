"""Progress and tables on a terminal."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator, Sequence


@contextlib.contextmanager
def step(title: str) -> Iterator[None]:
    """Announces some work. On a terminal the seconds count up while it runs."""
    started = time.monotonic()
    ended = threading.Event()
    line = f"==> {title} ... "
    redraw = f"\r\033[K{line}" if sys.stdout.isatty() else ""

    def count_seconds() -> None:
        while redraw and not ended.wait(1):
            print(f"{redraw}{time.monotonic() - started:.0f} s", end="", flush=True)

    print(line, end="", flush=True)
    counter = threading.Thread(target=count_seconds)
    counter.start()
    outcome = "failed"
    try:
        yield
        outcome = "done"
    finally:
        ended.set()
        counter.join()
        print(f"{redraw}{outcome} ({time.monotonic() - started:.0f} s)", flush=True)


def section(title: str, text: str) -> None:
    body = "\n".join(f"    {line}".rstrip() for line in text.rstrip().splitlines())
    print(f"\n{title}\n{body}", flush=True)


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("   ".join(cell.ljust(width) for cell, width in zip(row, widths))
                     for row in rows)
