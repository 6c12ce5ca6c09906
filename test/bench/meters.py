"""What processes use, as the kernel counts it."""

import ctypes
import os
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from cluster import ClusterError, WaitTimeout, scaled

_LIBC = ctypes.CDLL(None)


def cpu_seconds(pids: Iterable[int]) -> float:
    """The CPU time of all their threads, to the nanosecond, and of the children they reaped."""
    total = 0.0
    for pid in pids:
        clock = ctypes.c_int()
        if _LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
            raise ClusterError(f"the measured process {pid} has ended")
        children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
        total += time.clock_gettime(clock.value)
        total += sum(map(int, children)) / os.sysconf("SC_CLK_TCK")
    return total


def _field(pid: int, file: str, name: str) -> int:
    match = re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    if not match:
        raise ClusterError(f"the measured process {pid} has ended")
    return int(match[1])


def pss_mebibytes(pids: Iterable[int]) -> float:
    return sum(_field(pid, "smaps_rollup", "Pss") for pid in pids) / 1024


def anonymous_mebibytes(pid: int) -> float:
    return _field(pid, "smaps_rollup", "Anonymous") / 1024


def peak_mebibytes(pid: int) -> float:
    return _field(pid, "status", "VmHWM") / 1024


def threads(pid: int) -> int:
    return _field(pid, "status", "Threads")


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def moment_when(what: str, condition: Callable[[], object], pause: float = 0.002) -> float:
    """Unlike `wait_for` it polls at a steady pace, so a long wait is timed as well as a short."""
    deadline = time.monotonic() + scaled(600)
    while not condition():
        if time.monotonic() > deadline:
            raise WaitTimeout(f"waited {scaled(600):g} s for {what}")
        time.sleep(pause)
    return time.monotonic()
