"""Waiting for conditions, and for work done side by side."""

import http.client
import math
import os
import pprint
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from .errors import ClusterError

Value = TypeVar("Value")

# What a condition raises while a server is starting or an object still lacks a field.
NOT_YET = (OSError, http.client.HTTPException, LookupError, AssertionError)


class WaitTimeout(ClusterError):
    """A condition did not come true in time."""


def scaled(seconds: float) -> float:
    """Stretches a deadline by MINION_TIME_SCALE, for slow or emulated machines."""
    text = os.environ.get("MINION_TIME_SCALE") or "1"
    try:
        scale = float(text)
    except ValueError:
        scale = math.nan
    if not 0 < scale < math.inf:
        raise ClusterError(f"MINION_TIME_SCALE is {text!r}; set it to a positive number, such as 5")
    return seconds * scale


def wait_for(description: str, condition: Callable[[], Value], *,
             until: Callable[[Any], object] = bool, timeout: float = 120) -> Value:
    """Polls `condition` until its result satisfies `until`, and returns that result.

    A timeout reports the last result, so prefer a condition that returns what it looked at:

        wait_for("web to run", lambda: api.get("pods", "web")["status"],
                 until=lambda status: status["phase"] == "Running")
    """
    limit = scaled(timeout)
    deadline = time.monotonic() + limit
    pause = 0.01
    while True:
        value: Value | None = None
        problem = ""
        try:
            value = condition()
            if until(value):
                return value
        except NOT_YET as error:
            problem = f"{type(error).__name__}: {error}"
        if time.monotonic() >= deadline:
            seen = [problem] if problem else []
            if value is not None or not problem:
                seen.append(pprint.pformat(value, width=100, sort_dicts=False)[:8000])
            raise WaitTimeout(f"waited {limit:g} s for {description}; last saw {' in '.join(seen)}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)


def in_parallel(*jobs: Callable[[], Value]) -> list[Value]:
    """Runs the jobs at once. All have ended when this returns or raises the first one's error."""
    with ThreadPoolExecutor(max(len(jobs), 1)) as pool:
        futures = [pool.submit(job) for job in jobs]
    return [future.result() for future in futures]
