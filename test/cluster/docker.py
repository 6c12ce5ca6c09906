"""A host's Docker: its two daemons, and a small client of the Engine API."""

import json
import re
import socket
import struct
from collections.abc import Mapping, Sequence

from .commands import Argument, merge_flags, require_program, run
from .errors import ClusterError
from .host import Host
from .image import BUSYBOX_IMAGE, busybox_archive
from .network import HUB_ADDRESS
from .waiting import scaled, wait_for
from .web import Json, Response, exchange

SOCKET_NAME = "docker.sock"

# The opt plugin would make /opt/containerd on the machine itself.
_CONTAINERD_CONFIG = """\
version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
"""


class Docker:
    """The constructor returns once Docker serves and has BUSYBOX_IMAGE.

    Inside the host, its socket is at the usual /run/docker.sock.
    """

    def __init__(self, host: Host, bridge: str, *, cgroup_driver: str = "cgroupfs",
                 flags: Sequence[Argument] = ()) -> None:
        self.socket = host.run_dir / SOCKET_NAME
        self.endpoint = f"unix://{self.socket}"
        self._host = host
        self._directory = host.directory / "docker"
        self._directory.mkdir(mode=0o700)

        config = self._directory / "containerd.toml"
        config.write_text(_CONTAINERD_CONFIG)
        self.containerd = host.start(
            "containerd", require_program("containerd", "docker.io"), f"--config={config}",
            f"--root={self._directory}/containerd", "--log-level=warn",
            ready=(host.run_dir / "containerd" / "containerd.sock").exists)
        self.daemon = host.start(
            "dockerd", *merge_flags(self._command(bridge, cgroup_driver), flags),
            ready=lambda: self.request("GET", "/_ping"))
        self.import_image(BUSYBOX_IMAGE, busybox_archive(), 'CMD ["sh"]', "ENV PATH=/bin")

    def request(self, method: str, path: str, body: Json = None, *,
                query: Mapping[str, object] | None = None,
                headers: Mapping[str, str] | None = None, check: bool = True) -> Response:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(scaled(120))
            connection.connect(str(self.socket))
            return exchange(connection, "docker", method, path, body, query=query, headers=headers,
                            check=check)

    def import_image(self, name: str, archive: bytes, *changes: str) -> None:
        """Makes an image of a tar archive. Each change is a line as in a Dockerfile."""
        reply = self.request("POST", "/images/create", archive,
                             query={"fromSrc": "-", "repo": name, "changes": changes},
                             headers={"Content-Type": "application/x-tar"})
        self._check_progress(reply, f"import {name}")

    def load_image(self, archive: bytes) -> None:
        """Loads an archive that `layered_image` has made."""
        reply = self.request("POST", "/images/load", archive, query={"quiet": 1},
                             headers={"Content-Type": "application/x-tar"})
        self._check_progress(reply, "load an image")

    def pull_image(self, name: str) -> None:
        reply = self.request("POST", "/images/create", query={"fromImage": name})
        self._check_progress(reply, f"pull {name}")

    def containers(self, *labels: str, stopped: bool = True) -> list[Json]:
        """The containers that have all the labels, each given as "key" or "key=value"."""
        query = {"all": int(stopped), "filters": json.dumps({"label": labels})}
        return list(self.request("GET", "/containers/json", query=query).json())

    def inspect(self, container: str) -> Json:
        return self.request("GET", f"/containers/{container}/json").json()

    def start_container(self, *command: str, image: str = BUSYBOX_IMAGE, **config: Json) -> str:
        """Returns the container's id. `config` has the Engine API's fields, such as HostConfig."""
        created = self.request("POST", "/containers/create",
                               {"Image": image, "Cmd": command, **config}).json()
        self.request("POST", f"/containers/{created['Id']}/start")
        return str(created["Id"])

    def logs(self, container: str) -> str:
        """The output of a container that has no terminal."""
        return _join_frames(self.request("GET", f"/containers/{container}/logs",
                                         query={"stdout": 1, "stderr": 1}).body)

    def exec(self, container: str, *command: str) -> tuple[int, str]:
        """Runs a command in a container, and returns its exit code and output."""
        config = {"Cmd": command, "AttachStdout": True, "AttachStderr": True}
        path = "/exec/" + self.request("POST", f"/containers/{container}/exec", config).json()["Id"]
        output = _join_frames(self.request("POST", f"{path}/start", {}).body)
        ended = wait_for(f"{command[0]} to end", lambda: self.request("GET", f"{path}/json"),
                         until=lambda reply: not reply.json()["Running"])
        return ended.json()["ExitCode"], output

    def shell(self, container: str, script: str) -> str:
        """The script's output and errors in their order, which two pipes would not keep."""
        return self.exec(container, "sh", "-c", f"exec 2>&1; {script}")[1]

    def remove_containers(self) -> None:
        def remove() -> list[Json]:
            found = self.containers()
            for container in found:
                self.request("DELETE", f"/containers/{container['Id']}",
                             query={"force": 1, "v": 1}, check=False)
            return found

        wait_for(f"the containers on {self._host.name} to go", remove, until=lambda left: not left)

    def _check_progress(self, reply: Response, action: str) -> None:
        for line in reply.text.splitlines():
            if error := json.loads(line).get("error"):
                raise ClusterError(f"Docker on {self._host.name} cannot {action}: {error}")

    def _command(self, bridge: str, cgroup_driver: str) -> list[Argument]:
        dockerd = require_program("dockerd", "docker.io")
        version = re.search(r"version (\d+)", run(dockerd, "--version").stdout)
        # Before version 23 it writes a key to /etc/docker; later ones refuse this setting.
        has_key = version is not None and int(version[1]) < 23
        config = self._directory / "daemon.json"
        config.write_text(json.dumps(
            {"deprecated-key-path": str(self._directory / "key.json")} if has_key else {}))
        command: list[Argument] = [
            dockerd, f"--config-file={config}", f"--data-root={self._directory}/data",
            f"--host={self.endpoint}", "--containerd=/run/containerd/containerd.sock",
            f"--bip={bridge}", f"--insecure-registry={HUB_ADDRESS}:5000", "--log-level=warn",
            f"--exec-opt=native.cgroupdriver={cgroup_driver}"]
        if cgroup_driver == "cgroupfs":
            command.append(f"--cgroup-parent={self._host.cgroup / 'docker'}")
        return command


def _join_frames(stream: bytes) -> str:
    payloads, offset = [], 0
    while offset < len(stream):
        (length,) = struct.unpack_from(">4xI", stream, offset)
        payloads.append(stream[offset + 8:offset + 8 + length])
        offset += 8 + length
    return b"".join(payloads).decode(errors="replace")
