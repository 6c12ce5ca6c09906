"""Debian's docker-registry on the hub, behind a password, and providers of that password."""

import base64
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .commands import require_program
from .host import Host
from .image import digest_of, image_parts
from .web import Json, Response

USER = "reader"
PASSWORD = "open sesame"
_HASH = "$2b$04$2viQU46aw/1XjFtCJiAhiOje9LiE0aZD7Sg7JiB.wnTmeZk0bI9XK"  # bcrypt
PROVIDER_API = "credentialprovider.kubelet.k8s.io/v1"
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
        directory = Path(tempfile.mkdtemp(prefix="registry-", dir=hub.directory))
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


class CredentialProviders:
    """Shell scripts as a node's image credential providers, and their configuration."""

    def __init__(self, directory: Path) -> None:
        self.config = directory / "config"
        self.programs = directory / "bin"
        for each in (self.config, self.programs):
            each.mkdir(parents=True)
        self.flags = [f"--image-credential-provider-config={self.config}",
                      f"--image-credential-provider-bin-dir={self.programs}"]

    def add(self, name: str, pattern: str, script: str, **fields: Json) -> None:
        """The script runs after its request has been noted, and has that in $request."""
        program = self.programs / name
        program.write_text(f'#!/bin/sh\nrequest=$(cat)\necho "$request" >>"$0.log"\n{script}\n')
        program.chmod(0o755)
        program.with_suffix(".log").touch()
        draft = self.config / "draft"
        draft.write_text(json.dumps({
            "apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig",
            "providers": [{"name": name, "matchImages": [pattern], "apiVersion": PROVIDER_API,
                           "defaultCacheDuration": "1h", **fields}]}))
        draft.rename(self.config / f"{name}.json")

    def requests(self, name: str) -> list[Json]:
        lines = (self.programs / f"{name}.log").read_text().splitlines()
        return [json.loads(line) for line in lines]


def answering(server: str, user: str = USER, password: str = PASSWORD, **fields: Json) -> str:
    """A provider's script. The shell expands variables in the answer."""
    answer = {"apiVersion": PROVIDER_API, "kind": "CredentialProviderResponse",
              "cacheKeyType": "Image", "auth": {server: {"username": user, "password": password}},
              **fields}
    return f"cat <<END\n{json.dumps(answer)}\nEND"
