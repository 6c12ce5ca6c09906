"""The test image: Debian's static busybox and little else, so that no registry is needed."""

import functools
import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Mapping, Sequence

from .commands import require_program, run
from .errors import ClusterError
from .tools import ARCHITECTURES, loads_libraries
from .web import Json

BUSYBOX_IMAGE = "minion.test/busybox:1"

_DIRECTORIES = {"bin": 0o755, "etc": 0o755, "root": 0o700, "tmp": 0o1777, "var": 0o755,
                "var/run": 0o755, "www": 0o755}
_FILES = {
    "etc/passwd": b"root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n",
    "etc/group": b"root:x:0:\nnogroup:x:65534:\n",
    "www/index.html": b"hello\n",
}


@functools.cache
def busybox_archive() -> bytes:
    """A root file system, as a tar archive. `httpd -f -h /www` in it answers "hello"."""
    busybox = require_program("busybox", "busybox-static")
    if loads_libraries(busybox):
        raise ClusterError(f"{busybox} is dynamically linked; install Debian's busybox-static")

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        def add(name: str, kind: bytes, mode: int, content: bytes = b"", link: str = "") -> None:
            entry = tarfile.TarInfo(name)
            entry.type, entry.mode, entry.size, entry.linkname = kind, mode, len(content), link
            archive.addfile(entry, io.BytesIO(content))

        for name, mode in _DIRECTORIES.items():
            add(name, tarfile.DIRTYPE, mode)
        for name, content in _FILES.items():
            add(name, tarfile.REGTYPE, 0o644, content)
        add("bin/busybox", tarfile.REGTYPE, 0o755, busybox.read_bytes())
        for applet in sorted(set(run(busybox, "--list").stdout.split()) - {"busybox"}):
            add(f"bin/{applet}", tarfile.SYMTYPE, 0o777, link="busybox")
    return buffer.getvalue()


def archive_of(files: Mapping[str, bytes | str]) -> bytes:
    """A tar archive of executable files. A value that is a str makes a symlink to that path."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.mode, entry.size = 0o755, len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def image_parts(files: Mapping[str, bytes | str] | None = None,
                **settings: Json) -> tuple[bytes, list[bytes]]:
    """The configuration and layers of busybox with more files, and settings such as Cmd."""
    layers = [busybox_archive(), *([archive_of(files)] if files else [])]
    return json.dumps({
        "architecture": ARCHITECTURES[platform.machine()], "os": "linux",
        "config": {"Env": ["PATH=/bin"], **settings},
        "rootfs": {"type": "layers", "diff_ids": list(map(digest_of, layers))}}).encode(), layers


def layered_image(names: Sequence[str], files: Mapping[str, bytes | str] | None = None,
                  **settings: Json) -> bytes:
    """The same image as `docker save` would write it, which containerd reads too."""
    config, layers = image_parts(files, **settings)
    layer_files = {f"{number}.tar": layer for number, layer in enumerate(layers)}
    manifest = [{"Config": "config.json", "RepoTags": names, "Layers": list(layer_files)}]
    return archive_of({"manifest.json": json.dumps(manifest).encode(), "config.json": config,
                       **layer_files})
