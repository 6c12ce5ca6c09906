"""The userspace proxy and HAProxy. Each has one core, and the load and its servers another."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator

from cluster import Cluster, ClusterError, Daemon, wait_for
from cluster.commands import require_program

from . import objects
from .binding import start_bare_control_plane
from .figures import Figure, Series
from .meters import cpu_seconds
from .proxies import Address, ProxyHost

_WEB, _BULK = 8080, 5201
_HAPROXY_OFFSET = 1000
_CLIENTS = 32
_COMMON = """\
global
  nbthread 1
  maxconn 4096
defaults
  timeout connect 5s
  timeout client 1m
  timeout server 1m
"""
_WEB_SERVER = f"""\
frontend web
  mode http
  bind :{_WEB}
  http-request return status 200 content-type text/plain string hello
"""
_RELAY = """\
listen relay-{port}
  mode tcp
  option splice-auto
  bind :{front}
  server only {address}:{port}
"""
# Has wrk print its counts exactly.
_REPORT = """\
done = function(summary, latency)
  local errors = summary.errors
  print(string.format("counts %d %d %d %d", summary.requests, summary.duration,
    latency:percentile(99), errors.connect + errors.read + errors.write + errors.status))
end
"""


class _Load:
    def __init__(self, host: ProxyHost, seconds: int) -> None:
        self._node = host.node
        self._seconds = seconds
        self._pinned = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
        self._script = host.node.directory / "report.lua"
        self._script.write_text(_REPORT)
        self.start_haproxy("web", _WEB_SERVER)
        self._node.start("iperf3", *self._pinned, require_program("iperf3", "iperf3"), "--server",
                         f"--port={_BULK}")

    def start_haproxy(self, name: str, proxies: str) -> Daemon:
        config = self._node.directory / f"{name}.cfg"
        config.write_text(_COMMON + proxies)
        return self._node.start(name, *self._pinned, require_program("haproxy", "haproxy"), "-f",
                                config)

    def gigabits(self, address: Address) -> float:
        result = self._node.run(*self._pinned, "iperf3", f"--client={address[0]}", "--json",
                                f"--port={address[1]}", f"--time={self._seconds}")
        return float(json.loads(result.stdout)["end"]["sum_received"]["bits_per_second"]) / 1e9

    def requests(self, address: Address, *flags: str) -> tuple[int, float, float]:
        """How many were answered, in how many seconds, and their p99 in milliseconds."""
        output = self._node.run(
            *self._pinned, require_program("wrk", "wrk"), "--threads=1", f"--script={self._script}",
            f"--connections={_CLIENTS}", f"--duration={self._seconds}s", *flags,
            f"http://{address[0]}:{address[1]}/").stdout
        count, duration, slow, errors = map(int, re.findall(r"counts (.*)", output)[0].split())
        if errors:
            raise ClusterError(f"{errors} requests to {address} failed:\n{output}")
        return count, duration / 1e6, slow / 1e3


def _one_round(load: _Load, pid: int, fronts: dict[int, Address]) -> Iterator[tuple[str, float]]:
    yield "Throughput", load.gigabits(fronts[_BULK])
    used = cpu_seconds([pid])
    count, seconds, _ = load.requests(fronts[_WEB], "--header=Connection: close")
    yield "New connections", count / seconds
    yield "CPU for a connection", 1e6 * (cpu_seconds([pid]) - used) / count
    used = cpu_seconds([pid])
    count, seconds, slow = load.requests(fronts[_WEB])
    yield "p99 of a request", slow
    yield "CPU for a request", 1e6 * (cpu_seconds([pid]) - used) / count


def userspace(quick: bool) -> Iterator[Figure]:
    rounds, seconds = (1, 1) if quick else (7, 2)
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    with Cluster() as cluster:
        start_bare_control_plane(cluster)
        host = ProxyHost(cluster)
        address = host.node.address
        load = _Load(host, seconds)
        ours, theirs = {}, {}
        for port in (_WEB, _BULK):
            name = f"port-{port}"
            ours[port] = host.kube.create(objects.service(name))["spec"]["clusterIP"], 80
            host.kube.create(objects.endpoint_slice(name, name, [address], port))
            theirs[port] = address, port + _HAPROXY_OFFSET
        haproxy = load.start_haproxy("relay", "".join(
            _RELAY.format(port=port, front=theirs[port][1], address=address) for port in theirs))
        with host.minion("userspace") as minion:
            turns = (("Minion", minion.pid, ours), ("HAProxy", haproxy.pid, theirs))
            for name, pid, fronts in turns:
                wait_for(f"{name} to relay",
                         lambda: host.node.http("http://%s:%d/" % fronts[_WEB], timeout=0.2))
                os.sched_setaffinity(pid, [max(os.sched_getaffinity(0))])
            for name, pid, fronts in turns * rounds:
                for measure, value in _one_round(load, pid, fronts):
                    samples[name, measure].append(value)
    for measure, unit, target, more_is_better in (
            ("Throughput", "Gbit/s", 1.0, True), ("New connections", "a second", 1.0, True),
            ("p99 of a request", "ms", 1.0, False), ("CPU for a connection", "µs", None, False),
            ("CPU for a request", "µs", None, False)):
        yield Figure(measure, unit, Series("Minion", samples["Minion", measure]),
                     Series("HAProxy", samples["HAProxy", measure]), target, more_is_better)
