"""Runs the tests that need privileges in the virtual machine, by running this program there."""

import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from cluster import REPOSITORY, ClusterError
from cluster.logs import tail
from cluster.tools import cache_directory

from .results import Result, read_results
from .suite import pattern_of

_SECONDS = 3 * 3600


def is_vm() -> bool:
    return "MINION_IN_VM" in os.environ


def run_in_vm(names: Sequence[str], arguments: Sequence[str], inputs: Iterable[Path],
              logs: Path) -> list[Result]:
    """The guest can read the folders `inputs`, and write to `logs`."""
    logs.mkdir()
    output = logs.with_suffix(".log")
    settings = {"MINION_VM_TIMEOUT": str(_SECONDS), **os.environ, "MINION_VM_OUTPUT": str(logs),
                "MINION_VM_INPUTS": ":".join(sorted(set(map(str, inputs))))}
    with output.open("w") as file:
        ended = subprocess.run(
            [REPOSITORY / "test/vm/run", "env", f"MINION_CACHE_DIR={cache_directory()}",
             f"PYTHONPATH={REPOSITORY}/test", "/usr/bin/python3", "-B", "-P", "-m", "conformance",
             *arguments, f"--select={pattern_of(names)}", f"--logs={logs}"],
            stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=settings)
    if ended.returncode not in (0, 1):
        raise ClusterError(f"the run in the virtual machine exited with {ended.returncode}; "
                           f"{output} ends:\n{tail(output, 20)}")
    return read_results(logs)
