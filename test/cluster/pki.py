"""The cluster's certificate authority, and the identities that it signs."""

import base64
import json
import secrets
import ssl
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from .commands import require_program, run

_NEW_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path
    authority: Path

    def tls(self) -> ssl.SSLContext:
        """For a client that presents this identity and trusts the cluster's authority."""
        context = ssl.create_default_context(cafile=self.authority)
        context.load_cert_chain(self.certificate, self.key)
        return context

    def write_kubeconfig(self, path: Path, server: str) -> Path:
        """Writes a kubeconfig that needs no other file and that only its owner can read."""
        def inline(file: Path) -> str:
            return base64.b64encode(file.read_bytes()).decode()

        path.touch(mode=0o600)
        path.write_text(json.dumps({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "minion",
            "contexts": [{"name": "minion", "context": {"cluster": "minion", "user": "minion"}}],
            "clusters": [{"name": "minion", "cluster": {
                "server": server, "certificate-authority-data": inline(self.authority)}}],
            "users": [{"name": "minion", "user": {
                "client-certificate-data": inline(self.certificate),
                "client-key-data": inline(self.key)}}],
        }, indent=2))
        return path


class Authority:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(mode=0o700)
        self.directory = directory
        self.certificate = directory / "ca.crt"
        self.key = directory / "ca.key"
        self._openssl = require_program("openssl", "openssl")
        self._lock = threading.Lock()
        self._issued: dict[tuple[object, ...], Identity] = {}
        self._make_certificate(self.certificate, self.key, "/CN=minion-local-cluster",
                               ["basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign"])

    def issue(self, user: str, groups: Sequence[str] = (), *,
              serves: Sequence[str] = (), client: bool = True) -> Identity:
        """A client's identity, or with `serves` ("IP:10.0.0.1", "DNS:web") a server's too."""
        request = (user, tuple(groups), tuple(serves), client)
        with self._lock:
            if request not in self._issued:
                number = len(self._issued)
                identity = Identity(self.directory / f"{number}.crt",
                                    self.directory / f"{number}.key", self.certificate)
                uses = ["serverAuth"] * bool(serves) + ["clientAuth"] * client
                extensions = ["basicConstraints=CA:FALSE", f"extendedKeyUsage={','.join(uses)}"]
                if serves:
                    extensions.append("subjectAltName=" + ",".join(serves))
                subject = "".join(f"/O={group}" for group in groups) + f"/CN={user}"
                self._make_certificate(identity.certificate, identity.key, subject, extensions,
                                       "-CA", self.certificate, "-CAkey", self.key)
                self._issued[request] = identity
            return self._issued[request]

    def issue_aged(self, user: str, groups: Sequence[str] = (), *, days_left: int) -> Identity:
        """A client's identity that was issued a year before its end."""
        new = self.issue(user, groups)
        folder = Path(tempfile.mkdtemp(dir=self.directory))
        end = datetime.now(UTC) + timedelta(days=days_left, minutes=-1)
        # Of OpenSSL 3.0's commands, only this one takes a start in the past.
        (folder / "index").touch()
        (folder / "config").write_text(
            f"[ca]\ndefault_ca=own\n[own]\ndatabase={folder}/index\nnew_certs_dir={folder}\n"
            "rand_serial=yes\ndefault_md=sha256\npolicy=names\n"
            "[names]\norganizationName=optional\ncommonName=supplied\n")
        run(self._openssl, "ca", "-config", folder / "config", "-batch", "-notext",
            "-cert", self.certificate, "-keyfile", self.key, "-in", "/dev/stdin",
            "-startdate", f"{end - timedelta(days=365):%Y%m%d%H%M%SZ}",
            "-enddate", f"{end:%Y%m%d%H%M%SZ}", "-out", folder / "aged.crt",
            input=run(self._openssl, "x509", "-x509toreq", "-in", new.certificate,
                      "-key", new.key).stdout)
        return Identity(folder / "aged.crt", new.key, self.certificate)

    def new_key(self, name: str) -> Path:
        path = self.directory / f"{name}.key"
        run(self._openssl, "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", path)
        return path

    def _make_certificate(self, certificate: Path, key: Path, subject: str,
                          extensions: Sequence[str], *signer: str | Path) -> None:
        run(self._openssl, "req", "-config", "/dev/null", "-x509", *_NEW_KEY, "-days", "365",
            "-set_serial", str(secrets.randbits(63)), "-subj", subject, "-keyout", key,
            "-out", certificate, *signer,
            *(word for extension in extensions for word in ("-addext", extension)))
