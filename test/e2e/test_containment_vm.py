"""The tests of containment and resources again, under a real systemd, whatever this machine has."""

import os
import subprocess

import pytest

from cluster import REPOSITORY

pytestmark = [pytest.mark.full, pytest.mark.root]


def run_in_vm(cgroups, *arguments):
    result = subprocess.run(
        [REPOSITORY / "test/vm/run", "python3", "-m", "pytest", "--verbose", *arguments],
        cwd=REPOSITORY,
        env={"MINION_VM_TIMEOUT": "7200", **os.environ, "MINION_VM_CGROUPS": cgroups},
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.mark.parametrize("cgroups, arguments", [
    ("v2", ["test/e2e/test_containment_node.py"]),
    ("v2", ["--full", "test/e2e/test_containment.py"]),
    ("hybrid", ["test/e2e/test_containment_node.py", "-k", "systemd"]),
], ids=["v2", "v2-mesos", "hybrid"])
def test_under_systemd(cgroups, arguments):
    assert "[systemd] PASSED" in run_in_vm(cgroups, *arguments)


def test_growth_and_eviction_on_cgroup_v2():
    """Only the cases that read cgroups. The emulated machine is too slow for those of the disk."""
    cases = "until_the_pod_is_deleted or (all_memory and cgroup) or all_pids"
    assert "3 passed" in run_in_vm("v2", "--full", "-k", cases, "test/e2e/test_eviction.py",
                                   "test/e2e/test_resources_growth.py")
