"""The CPU that it takes to write a pipe's lines to rotated files."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from cluster import ClusterError, binary
from cluster.commands import Argument, require_program

from .figures import Figure, Series

_FILE_SIZE, _BACKUPS = 10_000_000, 5
_MEGABYTE = b"".join(b"%099d\n" % number for number in range(10_000))


def _minion(directory: Path) -> Sequence[Argument]:
    return [binary("minion"), "logrotate", f"--max-log-size={_FILE_SIZE}",
            f"--max-log-backups={_BACKUPS}", directory / "current"]


def _s6_log(directory: Path) -> Sequence[Argument]:
    return [require_program("s6-log", "s6"), "-b", f"n{_BACKUPS}", f"s{_FILE_SIZE}", directory]


def _svlogd(directory: Path) -> Sequence[Argument]:
    (directory / "config").write_text(f"s{_FILE_SIZE}\nn{_BACKUPS}\n")
    return [require_program("svlogd", "runit"), "-b", "65536", directory]


def _cat(directory: Path) -> Sequence[Argument]:
    return ["sh", "-c", 'exec cat >"$0"', directory / "current"]


def _cpu_seconds(command: Callable[[Path], Sequence[Argument]], megabytes: int) -> float:
    # Beside a minion's own logs: /tmp may be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        logger = subprocess.Popen(command(Path(directory)), stdin=subprocess.PIPE)
        assert logger.stdin
        with logger.stdin as pipe:
            for _ in range(megabytes):
                pipe.write(_MEGABYTE)
        _, status, usage = os.wait4(logger.pid, 0)
        kept = sum(path.stat().st_size for path in Path(directory).iterdir())
        if status != 0 or kept < 0.99 * min(megabytes * len(_MEGABYTE), _BACKUPS * _FILE_SIZE):
            raise ClusterError(f"{logger.args!r} ended with {status}, and kept {kept} bytes")
    return float(usage.ru_utime + usage.ru_stime)


def logs(quick: bool) -> Iterator[Figure]:
    megabytes, rounds = (12, 1) if quick else (500, 3)
    ours, *peers = zip(*([_cpu_seconds(command, megabytes)
                          for command in (_minion, _s6_log, _svlogd, _cat)] for _ in range(rounds)))
    for (name, target), theirs in zip((("s6-log", 0.3), ("svlogd", None), ("cat", None)), peers):
        yield Figure(f"CPU to log {megabytes} MB", "s", Series("Minion", ours),
                     Series(name, theirs), target)
