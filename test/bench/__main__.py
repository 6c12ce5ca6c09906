"""Measures Minion and its peers in turn, and prints medians, ranges and ratios.

It exits with 1 if a target is missed.
"""

import argparse
import json
import os
import platform
import re
import signal
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from cluster import ClusterError, Json, find_mesos
from cluster.teardown import remove_abandoned_clusters

from . import (binding, churn, container_logs, footprint, growth, large, logs, nftables, overlay,
               placement, policies, roll, starts, userspace)
from .chart import chart
from .figures import Figure, table

BENCHMARKS: dict[str, Callable[[bool], Iterable[Figure]]] = {
    "footprint": footprint.footprint, "start": starts.one_pod, "burst": starts.burst,
    "takeback": starts.takeback, "logs": logs.logs, "userspace": userspace.userspace,
    "nftables": nftables.nftables, "binding": binding.binding, "placement": placement.placement,
    "idle": large.idle, "executors": large.executors, "growth": growth.growth, "churn": churn.churn,
    "roll": roll.in_place, "overlay": overlay.throughput, "policies": policies.policies,
    "container-logs": container_logs.container_logs}


def machine() -> Json:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {"processor": model[1] if model else platform.machine(),
            "cores": len(os.sched_getaffinity(0)), "kernel": platform.release(),
            "mesos": "real" if find_mesos().real else "stand-in",
            "loadAtStart": os.getloadavg()[0]}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="test/bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"any of {', '.join(BENCHMARKS)}; all by default")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every sample there")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the ratios, as SVG")
    parser.add_argument("--quick", action="store_true",
                        help="use tiny sizes, which only shows that the benchmarks work")
    options = parser.parse_args()
    for name in options.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark {name!r}; choose from {', '.join(BENCHMARKS)}")
    for path in (options.json, options.chart):
        if path and (path.is_dir() or not os.access(path.parent, os.W_OK)):
            parser.error(f"cannot write the file {path}")
    return options


def main() -> int:
    options = parse_arguments()
    report = {"formatVersion": 1, "machine": machine(), "quick": options.quick, "figures": []}
    print(", ".join(f"{name}: {value}" for name, value in report["machine"].items()))
    if os.geteuid() == 0:
        remove_abandoned_clusters()
    for name in options.names or BENCHMARKS:
        print(f"\n{name}", flush=True)
        figures = list(BENCHMARKS[name](options.quick))
        print(table(figures), flush=True)
        report["figures"] += [{"benchmark": name, **figure.json()} for figure in figures]
        # After each, so that a failure late in a long run loses nothing.
        if options.json:
            options.json.write_text(json.dumps(report, indent=1) + "\n")
        if options.chart:
            options.chart.write_text(chart(report["figures"]))
    return int(not options.quick and any(each["met"] is False for each in report["figures"]))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except ClusterError as error:
        sys.exit("\n".join([f"test/bench/run: {error}", *getattr(error, "__notes__", [])]))
