"""Containers' log files, read as a shipper reads them."""

import ctypes
import gzip
import mmap
import re
from typing import NamedTuple

from pods import container_id

# What Promtail's and Fluent Bit's parsers accept, with the time held to RFC 3339.
_ENTRY = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d) "
                    rb"(stdout|stderr) ([PF]) (.*)", re.DOTALL)
ROTATED = r"0\.log\.\d{8}-\d{6}"
# A mebibyte holds about a thousand of these lines, with the rest of their entries.
_PRINT_NUMBERED = """seq $(({0})) $(({0} + {1} - 1)) | awk '{{printf "%s %1000s\\n", $1, "x"}}'"""


class Entry(NamedTuple):
    stream: str
    tag: str
    text: bytes


def parse_entries(data: bytes) -> list[Entry]:
    """Leaves out a last line that is still being written."""
    entries = []
    for line in data.split(b"\n")[:-1]:
        match = _ENTRY.fullmatch(line)
        assert match, f"not an entry of a CRI log: {line[:200]!r}"
        entries.append(Entry(match[1].decode(), match[2].decode(), match[3]))
    return entries


def print_numbered(first: int | str, count: int) -> str:
    """A script. `first` may be the name of a variable."""
    return _PRINT_NUMBERED.format(first, count)


def directory_name(manifest) -> str:
    return "{namespace}_{name}_{uid}".format(**manifest["metadata"])


def link_name(manifest, container: str = "main") -> str:
    """Before a kubelet cuts it."""
    return "{name}_{namespace}_{container}-{id}.log".format(
        **manifest["metadata"], container=container,
        id=container_id(manifest, container).rpartition("/")[2])


def cached_bytes(path) -> int:
    """How much of a file is in the page cache."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE) as mapped:
        pages = ctypes.create_string_buffer(-(-len(mapped) // mmap.PAGESIZE))
        assert ctypes.CDLL(None).mincore(ctypes.byref(ctypes.c_char.from_buffer(mapped)),
                                         ctypes.c_size_t(len(mapped)), pages) == 0
        return sum(page & 1 for page in pages.raw) * mmap.PAGESIZE


class LogFiles:
    """Those of a pod's container `main`, seen from outside its node."""

    def __init__(self, node, manifest):
        self.pod_dir = node.path("/var/log/pods") / directory_name(manifest)
        self.directory = self.pod_dir / "main"
        self._links = node.path("/var/log/containers")
        self._link_pattern = "{name}_{namespace}_*".format(**manifest["metadata"])

    def links(self):
        return list(self._links.glob(self._link_pattern))

    def names(self) -> list[str]:
        return sorted(path.name for path in self.directory.iterdir())

    def entries(self, attempt: int = 0) -> list[Entry]:
        """It raises FileNotFoundError, or misses some, if the log is rotated meanwhile."""
        newest = self.directory / f"{attempt}.log"
        paths = [*sorted(self.directory.glob(f"{attempt}.log.*[0-9z]")), newest]
        return [entry for path in paths for entry in parse_entries(
            gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())]

    def lines(self, attempt: int = 0) -> list[str]:
        return [entry.text.decode() for entry in self.entries(attempt)]

    def numbers(self) -> list[int]:
        return [int(entry.text.split()[0]) for entry in self.entries()]

    def last_number(self) -> int:
        with (self.directory / "0.log").open("rb") as file:
            file.seek(max(file.seek(0, 2) - 4096, 0))
            return int(parse_entries(file.read().partition(b"\n")[2])[-1].text.split()[0])
