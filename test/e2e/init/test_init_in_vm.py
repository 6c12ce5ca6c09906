"""The whole way in, under the real systemd and on cgroup v2. See whole_path.py."""

import os
import shutil
import subprocess

import pytest

from cluster import REPOSITORY
from installed import PROGRAMS, make_packages

pytestmark = [pytest.mark.root, pytest.mark.full, pytest.mark.static_binary, pytest.mark.real_mesos,
              pytest.mark.mesos_ssl]


def test_the_guestbook_runs_and_comes_back_after_a_reboot(tmp_path):
    make_packages(tmp_path)
    for name in PROGRAMS:
        shutil.copy(REPOSITORY / "build/release/bin" / name, tmp_path)
    result = subprocess.run(
        [REPOSITORY / "test/vm/run", "env", "PYTHONPATH=test:test/e2e", "python3", "-m",
         "init.whole_path"], cwd=REPOSITORY,
        env={**os.environ, "MINION_BIN_DIR": str(tmp_path), "MINION_VM_REBOOTS": "yes"})
    assert result.returncode == 0
