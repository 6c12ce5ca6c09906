"""Debian's ZooKeeper, as one server."""

from pathlib import Path

from .commands import Argument, require_program
from .daemon import Daemon
from .errors import ClusterError
from .host import Host

_JAR = Path("/usr/share/java/zookeeper.jar")


def _java(main_class: str) -> list[Argument]:
    if not _JAR.exists():
        raise ClusterError(f"there is no {_JAR}; install Debian's libzookeeper-java package")
    return [require_program("java", "default-jre-headless"), "-XX:TieredStopAtLevel=1",
            "-XX:-UsePerfData", "-Xmx128m", "-Dzookeeper.admin.enableServer=false",
            "-cp", _JAR, f"org.apache.zookeeper.{main_class}"]


class ZooKeeper(Daemon):
    def __init__(self, host: Host, port: int = 2181) -> None:
        self.host = host
        self.address = f"{host.address}:{port}"
        self._port = port
        command = [*_java("server.ZooKeeperServerMain"), str(port), host.run_dir / "zookeeper"]
        super().__init__("zookeeper", command, host.new_log("zookeeper"), wrapper=host.wrapper(),
                         ready=self._serves)

    def run(self, *lines: str) -> None:
        """Runs commands of its command-line client, such as "create /a text"."""
        self.host.run(*_java("ZooKeeperMain"), "-server", self.address,
                      input="".join(f"{line}\n" for line in (*lines, "quit")))

    def _serves(self) -> bool:
        with self.host.connect(self.host.address, self._port, timeout=2) as connection:
            connection.sendall(b"srvr")
            return b"Mode: standalone" in connection.makefile("rb").read()
