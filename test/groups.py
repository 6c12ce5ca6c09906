"""Divides the tests into groups for pytest-xdist. One worker runs a whole group, in order.

Tests that share a cluster are in one group, so that the cluster is started once and its tests
never overlap. Every other module is a group of its own.
"""

import pytest

# The longest groups start first, so that none of them is left to run alone at the end. A group that
# is not listed starts after these. List one if it takes more than a minute.
LONGEST_FIRST = [
    "behaviour", "parts", "mesos_cluster", "two_subnets", "test_init", "test_certificates",
    "test_chaos", "test_cluster_doctor",
    "proxy", "test_network_modes", "test_csi_recovery", "test_csi_faults", "test_csi_hosts",
    "test_scheduler_recovery", "test_guestbook", "test_page", "test_executor_tasks",
    "test_executor_kills", "test_upgrades", "test_upgrades_in_place", "test_cluster_quickstart",
    "test_offline", "test_failures", "test_pod_networks", "test_containment", "test_etcd_restore",
]


def group_of(item: pytest.Item) -> str:
    fixtures = getattr(item, "fixturenames", ())
    if "runner" in fixtures:
        return "behaviour"
    if "mesos_cluster" in fixtures:
        return "mesos_cluster"
    if "two_subnets" in fixtures:
        return "two_subnets"
    if "parts" in fixtures:
        # With the proxy's tests, this group would outlast all the others.
        return "proxy" if item.path.name.startswith("test_proxy_") else "parts"
    return item.path.stem


def assign_groups(items: list[pytest.Item]) -> None:
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))


def sort_longest_first(items: list[pytest.Item]) -> None:
    """Keeps the order of the tests within each group."""
    ranks = {group: rank for rank, group in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: ranks.get(group_of(item), len(ranks)))
