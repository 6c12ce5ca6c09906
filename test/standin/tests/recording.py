"""Reads the recordings, and matches the ids in them with those of a live run."""

import json
import re
from pathlib import Path
from typing import Any

from ..messages import Json

DIRECTORY = Path(__file__).parents[1] / "recordings"

_ID = re.compile(r'[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=")[\w+/]{22}==')
# These differ between any two runs, so only their presence is compared.
_VOLATILE = {"timestamp", "executor_pid", "registered_time", "unreachable_time", "start_time",
             "elected_time"}
_UNORDERED = {"resources", "executor_ids", "tasks", "offered_resources"}


def load(name: str) -> list[Json]:
    records = [json.loads(line) for line in (DIRECTORY / f"{name}.jsonl").read_text().splitlines()]
    if name == "02-launch-lifecycle":
        for line in (9, 151):
            _restore_grace_period(records[line - 1])
    return records


def _restore_grace_period(request: Json) -> None:
    """Two recorded bodies lack a field that was sent, as their lengths and the replies show."""
    for task in request["body"]["accept"]["operations"][0]["launch"]["task_infos"]:
        task["executor"]["shutdown_grace_period"] = {"nanoseconds": 3 * 10**9}
    sent = json.dumps(request["body"], separators=(",", ":"))
    assert len(sent) == int(request["headers"]["Content-Length"])


def canonical(value: Any, field: str = "") -> Any:
    if field in _VOLATILE:
        return "varies"
    if isinstance(value, list):
        items = [canonical(item, f"{field}[]") for item in value]
        return sorted(items, key=json.dumps) if field in _UNORDERED else items
    if isinstance(value, dict):
        # In a task's history Mesos leaves out the time that the agent added.
        return {name: canonical(value[name], name) for name in sorted(value)
                if (field, name) != ("statuses[]", "timestamp")}
    if field == "message" and value.startswith("ExecutorInfo is not compatible"):
        return value.partition("\n")[0]
    return value


class Ids:
    """Which live id stands for each recorded one. A pairing, once seen, must hold."""

    def __init__(self) -> None:
        self._live: dict[str, str] = {}

    def learn(self, recorded: object, live: object) -> None:
        for old, new in zip(_ID.findall(json.dumps(recorded)), _ID.findall(json.dumps(live))):
            if new not in self._live.values():
                self._live.setdefault(old, new)

    def translate(self, recorded: object) -> Any:
        """An id that a client made up stands for itself."""
        return json.loads(_ID.sub(lambda match: self._live.setdefault(match[0], match[0]),
                                  json.dumps(recorded)))
