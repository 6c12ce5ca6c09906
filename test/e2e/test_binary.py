"""The released `minion` needs nothing of the host that it is fetched to."""

import shutil
import subprocess

import pytest

from cluster import binary

pytestmark = pytest.mark.static_binary


def test_it_is_static_and_at_most_15_mb_stripped(tmp_path):
    headers = subprocess.check_output(["readelf", "--program-headers", binary("minion")], text=True)
    assert "LOAD" in headers and "INTERP" not in headers and "DYNAMIC" not in headers
    subprocess.run(["strip", "-o", tmp_path / "minion", binary("minion")], check=True)
    assert (tmp_path / "minion").stat().st_size <= 15_000_000


@pytest.mark.root
def test_it_runs_in_an_empty_chroot(tmp_path):
    shutil.copy(binary("minion"), tmp_path)
    (tmp_path / "pod.yaml").write_text(
        "{apiVersion: v1, kind: Pod, metadata: {name: a}, "
        "spec: {containers: [{name: a, image: b}]}}")

    def inside(*arguments):
        return subprocess.check_output(["chroot", tmp_path, "/minion", *arguments], text=True)

    assert inside("--version").startswith("minion ")
    assert '"PodList"' in inside("check", "--json", "/pod.yaml")
