"""Clients of a node's API: kubectl while it runs, kubectl on a terminal, and plain HTTPS."""

import contextlib
import fcntl
import os
import pty
import re
import select
import ssl
import struct
import subprocess
import termios
from pathlib import Path

from cluster import wait_for
from cluster.commands import clean_environment
from pods import minion_process

PORT = 10250


def tls_of(identity=None):
    """Like the API server by default, it does not check the node's certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    if identity:
        context.load_cert_chain(identity.certificate, identity.key)
    return context


def executor_memory(node):
    status = Path(f"/proc/{minion_process(node, 'executor')['pid']}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+) kB", status)[1]) << 10


class RunningKubectl:
    """A kubectl that has been started. With `size`, it is on a terminal of (rows, columns)."""

    def __init__(self, command, env, size):
        self.seen = ""
        if size:
            self._output, terminal = pty.openpty()
            self._input = self._output
            self.resize(*size)
            self.process = subprocess.Popen(["setsid", "--ctty", *command], env=env,
                                            stdin=terminal, stdout=terminal, stderr=terminal)
            os.close(terminal)
        else:
            self.process = subprocess.Popen(command, env=env, stdin=subprocess.PIPE,
                                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            self._output, self._input = self.process.stdout.fileno(), self.process.stdin.fileno()

    def resize(self, rows, columns):
        fcntl.ioctl(self._output, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self._input, text.encode())

    def expect(self, pattern, typing=""):
        """Waits for the pattern in the output. The next call looks only at what follows it."""
        def output():
            if typing:
                self.type(typing)
            if select.select([self._output], [], [], 0.2)[0]:
                self.seen += os.read(self._output, 1 << 16).decode(errors="replace")
            return self.seen

        match = re.search(pattern, wait_for(f"kubectl to print {pattern!r}", output,
                                            until=lambda seen: re.search(pattern, seen)))
        self.seen = self.seen[match.end():]
        return match

    def exit_code(self):
        return wait_for("kubectl to end", self.process.poll, until=lambda code: code is not None)

    def close(self):
        with self.process:
            self.process.kill()
        if self.process.stdin is None:
            os.close(self._output)


@contextlib.contextmanager
def running_kubectl(control_plane, kube, *arguments, size=None):
    hub = control_plane.hub
    command = [*hub.wrapper(), control_plane.programs["kubectl"], f"--namespace={kube.namespace}",
               *arguments]
    env = clean_environment({"KUBECONFIG": str(kube.kubeconfig), "HOME": str(hub.directory)})
    with contextlib.closing(RunningKubectl(command, env, size)) as running:
        yield running


def forwarded_port(running):
    return int(running.expect(r"Forwarding from 127.0.0.1:(\d+) ")[1])
