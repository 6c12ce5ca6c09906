"""The VM's runner, and through it every test that is marked `vm`."""

import os
import subprocess

import pytest

from cluster import REPOSITORY

outside = pytest.mark.skipif("MINION_IN_VM" in os.environ, reason="this is the VM")


def in_vm(*command, **variables):
    return subprocess.run([REPOSITORY / "test" / "vm" / "run", *command], cwd=REPOSITORY,
                          capture_output=True, text=True, env={**os.environ, **variables})


@pytest.mark.parametrize("command, variables, complaint", [
    ([], {}, "Usage: "),
    (["true"], {"MINION_VM_TIMEOUT": "1h"}, "MINION_VM_TIMEOUT is '1h'; give whole seconds"),
    (["true"], {"MINION_VM_INPUTS": "/etc:docs"}, "cannot share 'docs'"),
])
def test_mistakes_are_named(command, variables, complaint):
    result = in_vm(*command, **variables)
    assert result.returncode == 125 and complaint in result.stderr


@outside
@pytest.mark.root
@pytest.mark.full
def test_arguments_output_and_exit_code_pass_and_changes_do_not():
    script = ('echo "$0"; cat /proc/1/comm; stat -fc %T /sys/fs/cgroup; '
              "touch made-in-vm && echo made >&2; exit 7")
    result = in_vm("sh", "-c", script, "a  $b 'c'")
    assert (result.returncode, result.stdout) == (7, "a  $b 'c'\nsystemd\ncgroup2fs\n")
    assert result.stderr.endswith("made\n") and not (REPOSITORY / "made-in-vm").exists()


@outside
@pytest.mark.root
@pytest.mark.full
def test_a_vm_that_overruns_is_stopped():
    result = in_vm("sleep", "infinity", MINION_VM_TIMEOUT="1")
    assert result.returncode == 125 and "stopped after 1 s" in result.stderr


@outside
@pytest.mark.root
@pytest.mark.full
def test_all_that_needs_the_vm():
    result = in_vm("/usr/bin/python3", "-m", "pytest", "--full", "-m", "vm")
    print(result.stdout, result.stderr)
    assert result.returncode == 0
