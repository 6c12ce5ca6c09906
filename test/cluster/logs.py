"""Finding a cluster's logs and showing their ends."""

from collections.abc import Mapping
from pathlib import Path

# Mesos's sandboxes, relative to a cluster's directory. `latest` links to one of the runs.
_SANDBOXES = "*/mesos/slaves/*-*/frameworks/*/executors/*/runs/*-*"
_PATTERNS = ("*/logs/*.log", "*/minion*/executor.log", "*/minion*/proxy.log",
             *(f"{_SANDBOXES}/{name}" for name in ("stderr", "executor.log", "proxy.log")))
_MOST_BYTES = 64 * 1024
_LONGEST_LINE = 400


def tail(path: Path, lines: int = 40, start: int = 0) -> str:
    """The last lines of a file, leaving out what precedes the offset `start`."""
    try:
        with path.open("rb") as file:
            size = file.seek(0, 2)
            rotated = size < start
            file.seek(max(0 if rotated else start, size - _MOST_BYTES))
            text = file.read().decode(errors="replace")
    except FileNotFoundError:
        return ""
    return "\n".join(line[:_LONGEST_LINE] for line in text.splitlines()[-lines:])


def log_sizes(directory: Path) -> dict[Path, int]:
    """Every log of the cluster in `directory`, with its size now."""
    sizes = {}
    for pattern in _PATTERNS:
        for path in sorted(directory.glob(pattern)):
            try:
                sizes[path] = path.stat().st_size
            except FileNotFoundError:
                continue
    return sizes


def log_tails(directory: Path, since: Mapping[Path, int] | None = None) -> dict[str, str]:
    """The ends of the logs that grew after `since` was taken, by a short title."""
    tails = {}
    for path in log_sizes(directory):
        host, *middle, name = path.relative_to(directory).parts
        place = f"sandbox {middle[-1][:8]}" if middle[0] == "mesos" else middle[0]
        # Kubernetes, etcd, Docker and Mesos log a lot and are seldom at fault.
        lines = 12 if place == "logs" and not name.startswith("minion") else 60
        if text := tail(path, lines, (since or {}).get(path, 0)):
            tails[f"{host}/{place}/{name}"] = text
    return tails
