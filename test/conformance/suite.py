"""An e2e.test program: which tests it has, and running one of them.

Each test gets a process of its own, and so a log and a deadline of its own. That also works with
every version of Ginkgo, whereas Ginkgo's own parallel runner must match the program's version.
"""

import re
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from xml.etree import ElementTree

from cluster import ClusterError, Daemon, WaitTimeout
from cluster.commands import run

from .results import Result, State
from .testbed import Testbed

_TEST_SECONDS = 3600  # The test of the longest restart backoff takes half an hour.
# Ginkgo 2 puts this before the name of a test, to tell it from the suite's set-up.
_TEST_PREFIX = "[It] "


def pattern_of(names: Iterable[str]) -> str:
    """Matches the end of these tests' names, in Go and in Python."""
    return "(^| )(" + "|".join(map(re.escape, names)) + ") *$"


class Suite:
    """`files` is what the program takes for the root of Kubernetes' source."""

    def __init__(self, program: Path, files: Path) -> None:
        self.program = program
        self._files = files
        shown = run(program, "--help", check=False)
        without_colours = re.sub(r"\x1b\[[\d;]*m", "", shown.stdout + shown.stderr)
        self._flags = set(re.findall(r"(?m)^ +--?([\w.-]+)", without_colours))
        if not self._flags & {"ginkgo.dry-run", "ginkgo.dryRun"}:
            raise ClusterError(f"{program} is not an e2e.test: its --help lacks Ginkgo's flags")

    def names(self) -> list[str]:
        with tempfile.TemporaryDirectory() as reports:
            run(*self._command({"ginkgo.dry-run": True, "ginkgo.dryRun": True, "ginkgo.focus": ".",
                                "report-dir": reports}))
            return sorted({_name_of(case) for case in _cases(Path(reports))})

    def run(self, name: str, testbed: Testbed, log: Path) -> Result:
        started = time.monotonic()
        with tempfile.TemporaryDirectory(dir=testbed.hub.directory) as scratch:
            command = self._command({
                "ginkgo.focus": pattern_of([name]), "ginkgo.v": True, "report-dir": scratch,
                "kubeconfig": testbed.kubeconfig, "kubectl-path": testbed.kubectl,
                "docker-config-file": testbed.registries.login})
            process = Daemon("the test", command, log, wrapper=testbed.hub.wrapper(), env={
                "HOME": str(testbed.hub.directory), "TMPDIR": scratch,
                "KUBE_TEST_REPO_LIST": str(testbed.registries.repo_list)})
            process.start()
            try:
                state, message = verdict(name, process.wait(_TEST_SECONDS), Path(scratch))
            except WaitTimeout as error:
                process.kill()
                state, message = State.FAILED, str(error)
        return Result(name, state, round(time.monotonic() - started), str(log), message)

    def _command(self, settings: Mapping[str, object]) -> list[str]:
        """Leaves out each flag that this release does not have."""
        settings = {"provider": "skeleton", "repo-root": self._files, "disable-log-dump": True,
                    "ginkgo.no-color": True, "ginkgo.noColor": True, **settings}
        return [str(self.program),
                *(f"--{flag}={value}" for flag, value in settings.items() if flag in self._flags)]


def verdict(name: str, exit_code: int, reports: Path) -> tuple[State, str]:
    """A test has passed only if both the exit code and the JUnit report say so."""
    cases = _cases(reports, with_setup=True)
    for case in cases:
        for problem in (*case.findall("failure"), *case.findall("error")):
            return State.FAILED, (problem.text or problem.get("message") or "").strip()
    own = [case for case in cases if _name_of(case) == name]
    if exit_code != 0 or not own:
        return State.FAILED, f"e2e.test exited with {exit_code}, and its report has no verdict"
    if any(case.find("skipped") is not None for case in own):
        return State.SKIPPED, "the test skipped itself; its log says why"
    return State.PASSED, ""


def _cases(reports: Path, with_setup: bool = False) -> list[ElementTree.Element]:
    try:
        cases = [case for report in reports.glob("junit_*.xml")
                 for case in ElementTree.parse(report).iter("testcase")]
    except ElementTree.ParseError:
        return []
    marked = [case for case in cases if case.get("name", "").startswith(_TEST_PREFIX)]
    return cases if with_setup else marked or cases


def _name_of(case: ElementTree.Element) -> str:
    return case.get("name", "").removeprefix(_TEST_PREFIX).strip()
