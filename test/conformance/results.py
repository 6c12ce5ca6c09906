"""The result of each test: on the terminal as it comes, and in a file that a later run can read."""

import enum
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from cluster import ClusterError
from cluster.console import section

_FILE_NAME = "results.jsonl"
_MESSAGE_LINES = 8


class State(enum.StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Result:
    name: str
    state: State
    seconds: int
    log: str
    message: str


def read_results(directory: Path) -> list[Result]:
    path = directory / _FILE_NAME
    try:
        return [Result(state=State(fields.pop("state")), **fields)
                for fields in map(json.loads, path.read_text().splitlines())]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ClusterError(f"cannot read the results of a run from {path}: {error}") from None


class Results:
    def __init__(self, directory: Path, names: Sequence[str]) -> None:
        self._path = directory / _FILE_NAME
        self._path.touch()
        self._names = names
        self._results: list[Result] = []

    @property
    def all_passed(self) -> bool:
        return set(self._names) <= {result.name for result in self._results
                                    if result.state == State.PASSED}

    def add(self, result: Result) -> None:
        self._results.append(result)
        with self._path.open("a") as file:
            print(json.dumps(asdict(result)), file=file)
        print(f"{len(self._results):3}/{len(self._names)} {result.state:7} {result.seconds:4} s  "
              f"{result.name}", flush=True)

    def summarize(self, left_out: int) -> None:
        for result in self._results:
            if result.state != State.PASSED:
                lines = [line[:300] for line in result.message.splitlines()[:_MESSAGE_LINES]]
                section(f"{result.state.upper()}: {result.name}", "\n".join([*lines, result.log]))
        states = Counter(result.state for result in self._results)
        counts = {**{str(state): states[state] for state in State},
                  "not run": len(self._names) - len(self._results), "left out": left_out}
        print("\n" + ", ".join(f"{count} {what}" for what, count in counts.items() if count))
        print(f"The logs are in {self._path.parent}", flush=True)
