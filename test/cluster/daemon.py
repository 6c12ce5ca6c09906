"""A long-running program that a test can stop, kill and start again."""

import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .commands import Argument, clean_environment, merge_flags
from .errors import ClusterError
from .logs import tail
from .waiting import WaitTimeout, scaled, wait_for


class Daemon:
    """Appends its output to `log`. It has a session of its own, so it can outlive the caller."""

    def __init__(self, name: str, command: Sequence[Argument], log: Path, *,
                 wrapper: Sequence[Argument] = (), env: Mapping[str, str] | None = None,
                 ready: Callable[[], object] | None = None,
                 stdin: int = subprocess.DEVNULL) -> None:
        self.name = name
        self.command = list(map(str, command))
        self.log = log
        self.env = dict(env or {})
        self._wrapper = list(map(str, wrapper))
        self._ready = ready
        self._stdin = stdin
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        return self._started().pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def output(self) -> str:
        """All that it has printed, over all its runs."""
        return self.log.read_text(errors="replace")

    def start(self, *flags: Argument, wait: bool = True) -> None:
        """Starts it and waits until it serves. `flags` change its command line from now on."""
        if self.running:
            raise ClusterError(f"{self.name} is already running")
        self.command = merge_flags(self.command, flags)
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self._wrapper + self.command, stdin=self._stdin, stdout=log, stderr=log,
                env=clean_environment(self.env), start_new_session=True)
        if wait:
            self.wait_ready()

    def wait_ready(self) -> None:
        def serves() -> object:
            if not self.running:
                raise ClusterError(f"{self.name} exited with {self.wait()}; its log ends:\n"
                                   + tail(self.log, 20))
            return self._ready is None or self._ready()

        if self._ready is not None:
            try:
                wait_for(f"{self.name} to be ready", serves, timeout=240)
            except WaitTimeout as error:
                raise WaitTimeout(f"{error}; its log ends:\n{tail(self.log, 20)}") from None

    def send_signal(self, number: int) -> None:
        """Signals the daemon alone, not its children."""
        self._started().send_signal(number)

    def wait(self, timeout: float = 120) -> int:
        """Waits for it to end, and returns its exit code or the negated signal."""
        try:
            return self._started().wait(scaled(timeout))
        except subprocess.TimeoutExpired as error:
            raise WaitTimeout(f"waited {error.timeout:g} s for {self.name} to end") from None

    def stop(self, grace: float = 60) -> int:
        """Sends SIGTERM, and SIGKILL after `grace` seconds. Returns as `wait` does."""
        self.send_signal(signal.SIGTERM)
        self.send_signal(signal.SIGCONT)
        try:
            return self.wait(grace)
        except WaitTimeout:
            return self.kill()

    def kill(self) -> int:
        self.send_signal(signal.SIGKILL)
        return self.wait()

    def restart(self, *flags: Argument, wait: bool = True) -> None:
        self.stop()
        self.start(*flags, wait=wait)

    def _started(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            raise ClusterError(f"{self.name} was never started")
        return self._process
