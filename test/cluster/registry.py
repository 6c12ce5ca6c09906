"""Debian's docker-registry on the hub, behind a password."""

import base64
import json
from collections.abc import Mapping

from .commands import require_program
from .host import Host
from .image import digest_of, image_parts
from .web import Json, Response

USER = "reader"
PASSWORD = "open sesame"
_HASH = "$2b$04$2viQU46aw/1XjFtCJiAhiOje9LiE0aZD7Sg7JiB.wnTmeZk0bI9XK"  # bcrypt
_TYPES = "application/vnd.oci.image"


def docker_config(server: str, password: str = PASSWORD) -> str:
    """What `docker login` writes."""
    return json.dumps({"auths": {server: {"auth": _basic(password)}}})


def _basic(password: str) -> str:
    return base64.b64encode(f"{USER}:{password}".encode()).decode()


class Registry:
    """Speaks plain HTTP at `address`, which every node's runtime is told to accept."""

    def __init__(self, hub: Host) -> None:
        self.address = f"{hub.address}:5000"
        self._hub = hub
        directory = hub.directory / "registry"
        directory.mkdir()
        (directory / "users").write_text(f"{USER}:{_HASH}\n")
        (directory / "config.json").write_text(json.dumps({
            "version": "0.1", "http": {"addr": self.address},
            "log": {"level": "error", "accesslog": {"disabled": True}},
            "storage": {"filesystem": {"rootdirectory": f"{directory}/data"}},
            "auth": {"htpasswd": {"realm": "test", "path": f"{directory}/users"}}}))
        self.daemon = hub.start(
            "registry", require_program("docker-registry", "docker-registry"), "serve",
            directory / "config.json", ready=lambda: self._request("GET", "/v2/"))

    def push(self, repository: str, tag: str, files: Mapping[str, bytes] | None = None,
             **settings: Json) -> str:
        """Stores busybox with more files and settings, and returns the digest of its manifest."""
        def upload(kind: str, blob: bytes) -> Json:
            place = self._request("POST", f"/v2/{repository}/blobs/uploads/").headers["Location"]
            path = place.removeprefix(f"http://{self.address}")
            self._request("PUT", f"{path}&digest={digest_of(blob)}", blob)
            return {"mediaType": f"{_TYPES}.{kind}", "digest": digest_of(blob), "size": len(blob)}

        config, layers = image_parts(files, **settings)
        kind = f"{_TYPES}.manifest.v1+json"
        manifest = json.dumps({
            "schemaVersion": 2, "mediaType": kind, "config": upload("config.v1+json", config),
            "layers": [upload("layer.v1.tar", layer) for layer in layers]}).encode()
        self._request("PUT", f"/v2/{repository}/manifests/{tag}", manifest, kind)
        return digest_of(manifest)

    def _request(self, method: str, path: str, body: bytes | None = None,
                 kind: str = "application/octet-stream") -> Response:
        return self._hub.http(f"http://{self.address}{path}", method, body, headers={
            "Authorization": f"Basic {_basic(PASSWORD)}", "Content-Type": kind})
