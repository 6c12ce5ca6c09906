"""The cores of master and agent must answer as the recorded Mesos did, in simulated time."""

import itertools

import pytest

from ..master import tasks
from . import recording
from .replay import Replay

pytestmark = pytest.mark.harness

SCENARIOS = ["01-subscribe-offers", "02-launch-lifecycle", "02b-agent-heartbeat", "03-rejections",
             "04-failover-reconcile", "05-agent-executor-restart",
             "06-master-restart-partition-auth"]


def before_authentication(record):
    return "--authenticate_http_frameworks=true" not in record.get("flags", [])


def replay_all(name, directory):
    replay = Replay(directory)
    records = list(itertools.takewhile(before_authentication, recording.load(name)))
    for line, record in enumerate(records, start=1):
        try:
            replay.play(record)
        except AssertionError as error:
            raise AssertionError(f"{name}.jsonl, line {line}: {error}") from error
    return replay, records


@pytest.mark.parametrize("name", SCENARIOS)
def test_answers_as_recorded(name, tmp_path):
    replay, records = replay_all(name, tmp_path)
    events = [record for record in records if record["kind"] == "event"]
    assert replay.compared["event"] >= len(events) > 0


def test_the_replay_notices_a_lenient_master(tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "check_resource", lambda resource: None)
    with pytest.raises(AssertionError, match="did not send .*Invalid scalar resource"):
        replay_all("03-rejections", tmp_path)
