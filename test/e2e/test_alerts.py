"""packaging/alerts.yaml, under promtool. test_cluster_doctor.py checks that its metrics exist."""

import json
import re

import pytest
import yaml

from cluster import REPOSITORY
from cluster.commands import require_program, run

RULES = REPOSITORY / "packaging" / "alerts.yaml"
DAY = 86400
OWN = '{credential="client-certificate",holder="scheduler"}'

# An hour of a busy cluster, a sample a minute. Its node's certificate lasts for a week.
HEALTHY = {
    'minion_scheduler_leader{instance="a"}': "1x60",
    'minion_scheduler_leader{instance="b"}': "0x60",
    "minion_scheduler_subscribed": "1x20 0 1x40",
    "minion_scheduler_problems": "0x20 1 0x40",
    f"minion_scheduler_credential_expiring{OWN}": "0x60",
    f"minion_scheduler_credential_expiry_timestamp_seconds{OWN}": f"{2 * DAY}x60",
    'minion_scheduler_agents{state="unfit"}': "0x60",
    'minion_scheduler_agents{state="open"}': "9x60",
    "minion_scheduler_unreachable_nodes": "0x60",
    "minion_scheduler_pending_pods": "3x60",
    "minion_scheduler_launches_total": "0+100x60",
    "minion_scheduler_failed_launches_total": "0+1x60",
    'minion_scheduler_certificate_applications_total{outcome="granted"}': "0+1x60",
    'minion_scheduler_certificate_applications_total{outcome="denied"}': "0x20 1x40",
    'minion_scheduler_upgrades{state="failed"}': "0x60",
    "minion_problems": "0x60",
    "minion_credential_expiring": "0x60",
    "minion_process_restarts_total": "0x40 1x20",
}
# What differs from that, and the alerts that then fire.
CASES = [
    ({}, []),
    ({'minion_scheduler_leader{instance="a"}': "1x9",
      'minion_scheduler_leader{instance="b"}': "0x9"}, ["MinionSchedulerAbsent"]),
    ({'minion_scheduler_leader{instance="a"}': "0x60"}, ["MinionSchedulerNoLeader"]),
    ({'minion_scheduler_leader{instance="b"}': "1x60"}, ["MinionSchedulerSeveralLeaders"]),
    ({"minion_scheduler_subscribed": "0x60"}, ["MinionSchedulerNotSubscribed"]),
    ({"minion_scheduler_problems": "2x60"}, ["MinionSchedulerProblems"]),
    ({f"minion_scheduler_credential_expiring{OWN}": "1x60",
      f"minion_scheduler_credential_expiry_timestamp_seconds{OWN}": f"{20 * DAY}x60"},
     ["MinionSchedulerCredentialExpiring"]),
    ({f"minion_scheduler_credential_expiring{OWN}": "1x60"},
     ["MinionSchedulerCredentialExpiring", "MinionSchedulerCredentialAboutToExpire"]),
    ({'minion_scheduler_agents{state="unfit"}': "1x60"}, ["MinionAgentsUnfit"]),
    ({"minion_scheduler_unreachable_nodes": "1x60"}, ["MinionNodesUnreachable"]),
    ({"minion_scheduler_launches_total": "7x60", "minion_scheduler_failed_launches_total": "0x60"},
     ["MinionPodsPending"]),
    ({"minion_scheduler_failed_launches_total": "0+50x60"}, ["MinionLaunchesFailing"]),
    ({'minion_scheduler_certificate_applications_total{outcome="denied"}': "0+3x60"},
     ["MinionNodeCertificatesDenied"]),
    ({'minion_scheduler_upgrades{state="failed"}': "1x60"}, ["MinionUpgradeFailed"]),
    ({"minion_problems": "1x60"}, ["MinionNodeProblems"]),
    ({"minion_credential_expiring": "1x60"}, ["MinionNodeCredentialExpiring"]),
    ({"minion_process_restarts_total": "0+1x60"}, ["MinionProcessRestarting"]),
]


def promtool(*words):
    return run(require_program("promtool", "prometheus"), *words)


def test_the_rules_are_valid_and_each_has_a_case_and_is_in_the_manual():
    names = [rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"]
             for rule in group["rules"]]
    assert f"SUCCESS: {len(names)} rules found" in promtool("check", "rules", RULES).stdout
    assert {name for _, firing in CASES for name in firing} == set(names)
    manual = (REPOSITORY / "docs" / "monitoring.md").read_text()
    assert set(re.findall(r"`(Minion[A-Z]\w+)`", manual)) == set(names)


@pytest.mark.parametrize("changes, firing", CASES, ids=[each[-1] if each else "none"
                                                        for _, each in CASES])
def test_exactly_these_alerts_fire(changes, firing, tmp_path):
    (tmp_path / "case.yaml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [{
        "interval": "1m",
        "input_series": [{"series": name, "values": values}
                         for name, values in (HEALTHY | changes).items()],
        "promql_expr_test": [{
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "1h",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1}
                            for name in firing]}]}]}))
    assert "SUCCESS" in promtool("test", "rules", tmp_path / "case.yaml").stdout
