"""The benchmarks work, and their arithmetic is right. Nothing here judges a speed."""

import json
import sys
from xml.etree import ElementTree

import pytest

from bench import binding, objects
from bench.__main__ import BENCHMARKS
from bench.chart import chart
from bench.figures import Figure, Series, p99, table
from bench.hollow import HollowMaster
from cluster import REPOSITORY, binary
from cluster.commands import run


def test_a_figure_compares_medians_with_its_target():
    ours, peer = Series("ours", [1, 2, 9]), Series("theirs", [4, 4, 4])
    assert Figure("Time", "s", ours, peer, 0.5).met
    assert not Figure("Time", "s", ours, peer, 0.4).met
    assert not Figure("Rate", "Hz", ours, peer, 1.0, more_is_better=True).met
    assert Figure("Time", "s", ours, peer).met is None
    assert table([Figure("Time", "s", ours, peer, 0.4)]).splitlines()[1].split() == (
        "Time, s ours 2 (1–9) theirs 4 0.5 ≤ 0.4, MISSED".split())


def test_p99_is_a_sample():
    assert [p99(range(1, count + 1)) for count in (1, 100, 101, 200)] == [1, 99, 100, 198]


def test_the_chart_inverts_a_rate_and_keeps_names_as_text():
    figure = Figure("<b> & co", "Hz", Series("ours", [4]), Series("theirs", [1]), 1.0, True)
    texts = list(ElementTree.fromstring(chart([{"benchmark": "any", **figure.json()}])).itertext())
    assert {"<b> & co / theirs", "0.25"} <= set(texts)


@pytest.mark.root
@pytest.mark.static_binary
@pytest.mark.parametrize("name", [
    name if name == "placement" else pytest.param(name, marks=pytest.mark.full)
    for name in BENCHMARKS])
def test_each_benchmark_runs_alone(name, tmp_path):
    environment = {"PYTHONPATH": str(REPOSITORY / "test"),
                   "MINION_BIN_DIR": str(binary("minion").parent)}
    shown = run(sys.executable, "-m", "bench", name, "--quick", f"--json={tmp_path}/out.json",
                env=environment, timeout=600).stdout
    figures = json.loads((tmp_path / "out.json").read_text())["figures"]
    assert figures
    for figure in figures:
        assert figure["benchmark"] == name and figure["measure"] in shown and figure["ratio"] > 0


@pytest.mark.full
def test_a_large_deploy_loses_no_event_and_reuses_its_connections(new_cluster):
    def connections_made():
        lines = new_cluster.hub.run("grep", "^Tcp:", "/proc/net/snmp").stdout.splitlines()
        return int(dict(zip(*map(str.split, lines)))["ActiveOpens"])

    kube = binding.start_bare_control_plane(new_cluster)
    objects.create_all(kube, (objects.pod(f"web-{number}") for number in range(2000)))
    announced = objects.Arrivals(kube, "events", lambda event: event["reason"] == "Scheduled")
    before = connections_made()
    binding.start_minion_scheduler(new_cluster, HollowMaster(new_cluster.hub, 20), 20)
    announced.last_of(2000)
    assert connections_made() - before < 400
    assert len(kube.list("events", fields="reason=Scheduled")) == 2000
