"""The scheduler's core alone, through placement.cpp."""

import json
from collections.abc import Iterator

from cluster import ClusterError, Json, binary
from cluster.commands import run

from .figures import Figure, Series


def run_core(agents: int, pods: int, *flags: str) -> Json:
    program = binary("minion").parents[1] / "test" / "placement"
    result = json.loads(run(program, f"--agents={agents}", f"--pods={pods}", *flags,
                            timeout=600).stdout)
    if result["bound"] != pods:
        raise ClusterError(f"the core bound {result['bound']} of {pods} pods")
    return result


def placement(quick: bool) -> Iterator[Figure]:
    agents, pods, rounds = (100, 3000, 1) if quick else (5000, 150_000, 3)
    for way, spread, target in (("plain", "false", 20_000), ("with spread", "true", 5000)):
        large, small = zip(*([run_core(agents // part, pods // part, f"--spread={spread}")
                              for part in (1, 10)] for _ in range(rounds)))
        yield Figure(f"Placing {pods:,} pods on {agents:,} agents, {way}", "a second",
                     Series("Minion", [pods / each["placing"] for each in large]),
                     Series("the target", [target]), 1.0, more_is_better=True)
        for what, steps in (("placing", ["placing"]),
                            ("placing and binding", ["placing", "binding"])):
            full, tenth = ([1e6 * sum(each[step] for step in steps) / each["bound"]
                            for each in runs] for runs in (large, small))
            yield Figure(f"Cost of {what} one, {way}", "µs", Series("full size", full),
                         Series("a tenth", tenth), 2.0)
