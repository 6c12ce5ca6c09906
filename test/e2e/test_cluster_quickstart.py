"""The quickstart's commands, and its answers to mistakes."""

import os
import secrets
import subprocess

import pytest

from cluster import REPOSITORY, Cluster, scaled
from cluster.state import cluster_directory


@pytest.fixture
def name():
    return secrets.token_hex(4)


@pytest.fixture
def quickstart(name):
    def run(*arguments, prefix=(), **variables):
        return subprocess.run(
            [*prefix, REPOSITORY / "packaging" / "quickstart", *arguments], capture_output=True,
            env={**os.environ, "MINION_CLUSTER_NAME": name, **variables}, text=True,
            timeout=scaled(600))

    return run


def refusal(result):
    """The one line that a refused call printed."""
    assert result.returncode != 0 and result.stdout == ""
    [line] = result.stderr.splitlines()
    return line


@pytest.mark.parametrize("arguments, complaint", [
    (["dwon"], "unknown command 'dwon'"),
    (["down", "now"], "down takes no arguments"),
    (["exec", "agent-1"], "exec needs a host and a command"),
])
def test_wrong_arguments(quickstart, arguments, complaint):
    assert complaint in refusal(quickstart(*arguments))


def test_without_root_it_asks_for_sudo(quickstart):
    # In a new user namespace root is nobody, and can still read the checkout.
    prefix = ["unshare", "--user"] if os.geteuid() == 0 else []
    assert "need root; run: sudo " in refusal(quickstart("down", prefix=prefix))


@pytest.mark.root
@pytest.mark.parametrize("variable", ["MINION_CLUSTER_NAME", "MINION_TIME_SCALE", "MESOS_BIN_DIR",
                                      "MINION_BIN_DIR"])
def test_a_wrong_setting_is_named_before_anything_is_installed(quickstart, variable):
    assert variable in refusal(quickstart(**{variable: "../nowhere"}))


@pytest.mark.root
def test_with_nothing_up(quickstart):
    result = quickstart("down")
    assert result.returncode == 0 and "nothing to remove" in result.stdout
    assert "no cluster is up" in refusal(quickstart("exec", "agent-1", "true"))


@pytest.mark.root
def test_with_a_cluster_up(quickstart, name):
    with Cluster(name) as cluster:
        node = cluster.add_node()
        assert refusal(quickstart()).endswith("packaging/quickstart down")

        result = quickstart("exec", "agent-1", "sh", "-c", 'hostname; echo "$0"; exit 7', "a  $b")
        assert (result.returncode, result.stdout) == (7, "agent-1\na  $b\n")
        assert "one of hub, agent-1" in refusal(quickstart("exec", "agent-9", "true"))
        inside = quickstart("exec", "hub", REPOSITORY / "packaging" / "quickstart", "down")
        assert "cannot be removed from inside" in inside.stderr and node.holder.alive

        assert quickstart("down").returncode == 0
        assert not node.holder.alive and not cluster_directory(name).exists()
