"""Two registries on the hub, which take the place of all those that the tests name."""

import json
from collections.abc import Iterable

from cluster import Host, Json
from cluster.commands import require_program
from cluster.image import digest_of
from cluster.network import HUB_ADDRESS
from cluster.registry import Registry, docker_config

from .images import Image

_PRIVATE = f"{HUB_ADDRESS}:5000"
_PUBLIC = f"{HUB_ADDRESS}:5001"
ADDRESSES = (_PRIVATE, _PUBLIC)

# What the suite reads from the file in KUBE_TEST_REPO_LIST. Each release ignores some of the keys.
_REDIRECTIONS = {
    "gcAuthenticatedRegistry": _PRIVATE, "privateRegistry": _PRIVATE,
    **dict.fromkeys(("buildImageRegistry", "dockerLibraryRegistry", "e2eRegistry", "gcEtcdRegistry",
                     "gcRegistry", "promoterE2eRegistry", "sigStorageRegistry"), _PUBLIC)}
_TYPES = "application/vnd.oci.image"


def public_name(image: Image) -> str:
    return f"{_PUBLIC}/{image.name}"


class Registries:
    """`repo_list` and `login` are the files that lead the suite to them."""

    def __init__(self, hub: Host, images: Iterable[Image]) -> None:
        self._hub = hub
        self.repo_list = hub.directory / "repo-list.json"
        self.repo_list.write_text(json.dumps(_REDIRECTIONS))
        self.login = hub.directory / "login.json"
        self.login.write_text(docker_config(_PRIVATE))
        Registry(hub).push("alpine", "3.7")

        config = hub.directory / "public-registry.json"
        config.write_text(json.dumps({
            "version": "0.1", "http": {"addr": _PUBLIC},
            "log": {"level": "error", "accesslog": {"disabled": True}},
            "storage": {"filesystem": {"rootdirectory": f"{hub.directory}/public-registry"}}}))
        hub.start("public-registry", require_program("docker-registry", "docker-registry"), "serve",
                  config, ready=lambda: hub.http(f"http://{_PUBLIC}/v2/"))
        self._first_holders: dict[str, str] = {}
        for image in images:
            self._push(image)

    def _push(self, image: Image) -> None:
        repository, _, tag = image.name.partition(":")
        kind = f"{_TYPES}.manifest.v1+json"
        self._hub.http(f"http://{_PUBLIC}/v2/{repository}/manifests/{tag}", "PUT", {
            "schemaVersion": 2, "mediaType": kind,
            "config": self._upload(repository, "config.v1+json", image.config),
            "layers": [self._upload(repository, "layer.v1.tar", layer) for layer in image.layers],
        }, headers={"Content-Type": kind})

    def _upload(self, repository: str, kind: str, blob: bytes) -> Json:
        """A layer that several images share is sent once."""
        digest = digest_of(blob)
        holder = self._first_holders.setdefault(digest, repository)
        reply = self._hub.http(f"http://{_PUBLIC}/v2/{repository}/blobs/uploads/", "POST",
                               query={"mount": digest, "from": holder})
        if reply.status != 201:
            self._hub.http(f"{reply.headers['Location']}&digest={digest}", "PUT", blob, timeout=120)
        return {"mediaType": f"{_TYPES}.{kind}", "digest": digest, "size": len(blob)}
