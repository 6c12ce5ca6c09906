"""The images that the tests name.

The suite's own programs come from its source. Debian's programs stand in for the rest.
"""

import io
import json
import platform
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cluster import ClusterError, Json
from cluster.debian_images import DebianImage
from cluster.image import archive_of, busybox_archive, digest_of
from cluster.tools import ARCHITECTURES

from .build import Build

_PATH = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Image:
    """`name` is the last part of its name, with the tag, such as busybox:1.29."""

    name: str
    config: bytes
    layers: Sequence[bytes]


def _link_tools(root: Path) -> None:
    # The shell of busybox would run its own nc and nslookup, which lack options that tests give.
    for link, target in {"sh": "bash", "nc": "nc.openbsd"}.items():
        (root / "bin" / link).unlink(missing_ok=True)
        (root / "bin" / link).symlink_to(target)
    (root / "uploads").mkdir()


_TOOLS = DebianImage(
    "conformance-tools", "bash,bind9-dnsutils,curl,iproute2,libc-bin,netcat-openbsd", (),
    ("usr/lib/*/gconv", "usr/lib/*/libperl*", "usr/lib/*/perl*", "usr/share/perl*"), _link_tools)


def make_images(build: Build) -> list[Image]:
    def read(*paths: str) -> dict[str, bytes]:
        return {Path(path).name: (build.directory / path).read_bytes() for path in paths}

    def pet(name: str) -> Image:
        page = read(f"test/images/{name}/html/data.json", f"test/images/{name}/html/{name}.jpg")
        return _image(f"{name}:1.0", [*agnhost, archive_of(page)], Entrypoint=["/agnhost"],
                      Cmd=["test-webserver"])

    busybox, tools = busybox_archive(), _TOOLS.archive().read_bytes()
    programs: Mapping[str, bytes | str] = {"agnhost-2": "agnhost", **read(
        "agnhost", *(f"test/images/agnhost/porter/localhost.{end}" for end in ("crt", "key")))}
    agnhost = [tools, archive_of(programs)]
    return [
        _image("agnhost:2.21", agnhost, Entrypoint=["/agnhost"], Cmd=["pause"]),
        pet("kitten"), pet("nautilus"),
        _image("jessie-dnsutils:1.0", [tools], Cmd=["bash"]),
        _image("pause:3.2", [archive_of(read("pause"))], Entrypoint=["/pause"]),
        _image("busybox:1.29", [busybox], Cmd=["sh"]),
        _image("nonroot:1.0", [busybox], Cmd=["sh"], User="1234"),
        _image("nonewprivs:1.0", [busybox, _setuid("bin/nnp", read("nnp")["nnp"])], Cmd=["nnp"]),
        *(_web_server(f"httpd:{tag}-alpine", "usr/local/apache2/htdocs")
          for tag in ("2.4.38", "2.4.39")),
        *(_web_server(f"nginx:{tag}-alpine", "usr/share/nginx/html") for tag in ("1.14", "1.15"))]


def read_images(path: Path) -> Iterator[Image]:
    """The images in an archive that `docker save` has written."""
    try:
        with tarfile.open(path) as archive:
            def read(name: str) -> bytes:
                member = archive.extractfile(name)
                return member.read() if member else b""

            for entry in json.loads(read("manifest.json")):
                config, layers = read(entry["Config"]), list(map(read, entry["Layers"]))
                for name in entry["RepoTags"] or ():
                    yield Image(name.rpartition("/")[2], config, layers)
    except (OSError, tarfile.TarError, KeyError, TypeError, ValueError) as error:
        raise ClusterError(f"cannot read {path} as an archive of `docker save`: {error}") from None


def _image(name: str, layers: Sequence[bytes], **settings: Json) -> Image:
    return Image(name, json.dumps({
        "architecture": ARCHITECTURES[platform.machine()], "os": "linux",
        "config": {"Env": [_PATH], **settings},
        "rootfs": {"type": "layers", "diff_ids": list(map(digest_of, layers))}}).encode(), layers)


def _web_server(name: str, pages: str) -> Image:
    """Tests move the index page away to make a probe fail, so it is where the real image has it."""
    page = archive_of({f"{pages}/index.html": f"It works! This is {name}.\n".encode()})
    return _image(name, [busybox_archive(), page],
                  Cmd=["sh", "-c", f"trap exit TERM; httpd -f -h /{pages} & wait"])


def _setuid(name: str, program: bytes) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        entry = tarfile.TarInfo(name)
        entry.mode, entry.size = 0o4755, len(program)
        archive.addfile(entry, io.BytesIO(program))
    return buffer.getvalue()
