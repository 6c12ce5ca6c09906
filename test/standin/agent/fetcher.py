"""Brings a command's URIs into its sandbox. It blocks, so it runs in a thread."""

import gzip
import http.client
import shutil
import tarfile
import threading
import urllib.request
import uuid
import zipfile
from collections.abc import Callable
from pathlib import Path

from ..messages import Json

_ARCHIVES = (".tar", ".tgz", ".tar.gz", ".tbz2", ".tar.bz2", ".txz", ".tar.xz", ".zip")
_FAILURES = (OSError, EOFError, ValueError, http.client.HTTPException, tarfile.TarError,
             zipfile.BadZipFile)


class Fetcher:
    def __init__(self, cache: Path, stall_timeout: float) -> None:
        # The cache does not outlive the agent.
        shutil.rmtree(cache, ignore_errors=True)
        cache.mkdir(parents=True)
        self._cache = cache
        self._timeout = stall_timeout
        self._cached: dict[tuple[str | None, str], Path] = {}
        self._cache_lock = threading.Lock()

    def fetch(self, uris: list[Json], sandbox: Path, user: str | None) -> bool:
        """Returns whether all arrived. The reason for a failure is in the sandbox's stderr."""
        with open(sandbox / "stderr", "a", buffering=1) as log:
            for uri in uris:
                print(f"Fetching URI '{uri['value']}'", file=log)
                try:
                    self._fetch_one(uri, sandbox, user)
                except _FAILURES as error:
                    print(f"Failed to fetch '{uri['value']}': {error}", file=log)
                    return False
        return True

    def _fetch_one(self, uri: Json, sandbox: Path, user: str | None) -> None:
        # The query string is part of the name.
        name = uri.get("output_file", uri["value"].rpartition("/")[2])
        if not name or name.startswith("/") or {"\\", "'"} & set(uri["value"]):
            raise ValueError(f"Illegal characters in the URI, or a bad file name '{name}'")
        url = f"file://{uri['value']}" if uri["value"].startswith("/") else uri["value"]
        target = sandbox / name
        target.parent.mkdir(parents=True, exist_ok=True)
        cached = self._through_cache(url, user) if uri.get("cache") else None
        if not cached:
            self._download(url, target)
        unpack = _unpacker(target) if uri["extract"] and not uri.get("executable") else None
        if unpack:
            unpack(cached or target, sandbox)
        elif cached:
            shutil.copyfile(cached, target)
        if uri.get("executable"):
            target.chmod(0o755)

    def _through_cache(self, url: str, user: str | None) -> Path | None:
        """A hit asks the server nothing. Without a size from HEAD, the cache is skipped."""
        with self._cache_lock:
            if (user, url) not in self._cached:
                try:
                    head = urllib.request.Request(url, method="HEAD")
                    with urllib.request.urlopen(head, timeout=self._timeout) as response:
                        if not int(response.headers.get("Content-Length", 0)):
                            return None
                except _FAILURES:
                    return None
                entry = self._cache / uuid.uuid4().hex
                self._download(url, entry)
                self._cached[user, url] = entry
            return self._cached[user, url]

    def _download(self, url: str, target: Path) -> None:
        with urllib.request.urlopen(url, timeout=self._timeout) as response:
            target.write_bytes(response.read())


def _unpacker(target: Path) -> Callable[[Path, Path], object] | None:
    if target.name.endswith(_ARCHIVES):
        kind = "zip" if target.suffix == ".zip" else "tar"
        return lambda archive, sandbox: shutil.unpack_archive(archive, sandbox, kind)
    if target.suffix == ".gz":
        return lambda archive, sandbox: (sandbox / target.stem).write_bytes(
            gzip.decompress(archive.read_bytes()))
    return None
