"""From a clone to a running pod, by the manual's commands. It takes a whole build."""

import shutil
import subprocess

import pytest

from cluster import REPOSITORY
from installed import PrivateRoot, run_main_job_from
from manual import commands_in

pytestmark = [pytest.mark.full, pytest.mark.long]


def test_a_clone_builds_installs_and_runs_the_main_job(new_cluster, tmp_path):
    """It tests what is committed."""
    clone, staged = tmp_path / "clone", tmp_path / "staged"
    # Not through the cluster's `run`: a build may need the caller's proxy to fetch libcurl.
    subprocess.run(["git", "clone", "--quiet", REPOSITORY.as_uri(), clone], check=True)
    subprocess.run(["packaging/package"], cwd=clone, check=True)
    assert sorted(path.suffix for path in (clone / "build/packages").iterdir()) == [
        ".deb", ".deb", ".gz"]
    subprocess.run(["env", f"DESTDIR={staged}", "cmake", "--install", "build/release"],
                   cwd=clone, check=True)
    shutil.rmtree(clone)

    root = PrivateRoot(new_cluster.hub)
    shutil.copytree(staged / "usr/local", root.path("/usr/local"), dirs_exist_ok=True)
    root.shell(commands_in("packages.md", "systemd-sysusers"))
    run_main_job_from(root, new_cluster, "/usr/local/lib/systemd/system")
