"""Which packages the set-up scripts would install."""

import os
import shutil
import subprocess

import pytest

from cluster import REPOSITORY


@pytest.mark.parametrize("has_docker", [False, True])
def test_a_docker_from_elsewhere_is_not_replaced(tmp_path, has_docker):
    (tmp_path / "sort").symlink_to(shutil.which("sort"))
    # This dpkg knows of no package.
    for program in ["dpkg-query", *(["dockerd"] if has_docker else [])]:
        (tmp_path / program).symlink_to(shutil.which("false"))
    missing = subprocess.check_output(
        [shutil.which("bash"), "-ec", "source packaging/lib/packages.sh; missing_packages cluster"],
        cwd=REPOSITORY, env={**os.environ, "PATH": str(tmp_path)}, text=True).split()
    assert "etcd-server" in missing and ("docker.io" in missing) != has_docker
