"""The runner of Kubernetes' own tests. Its verdicts must not be kinder than the suite's."""

import os
import re
import subprocess

import pytest

from cluster import REPOSITORY, ClusterError
from cluster.image import layered_image
from cluster.state import State as ClusterState
from cluster.state import cluster_directories
from conformance import selection
from conformance.build import find_build
from conformance.edits import Edit
from conformance.images import read_images
from conformance.results import Result, Results, State, read_results
from conformance.suite import Suite, pattern_of, verdict

NAME = "[sig-node] Pods should (always) run [Conformance]"
OTHER = '<testcase name="another"><skipped/></testcase>'


def runner(*arguments):
    return subprocess.run([REPOSITORY / "test/conformance/run", *arguments], text=True,
                          capture_output=True)


@pytest.mark.parametrize("cases, exit_code, state, words", [
    (f'{OTHER}<testcase name="{NAME}"/>', 0, State.PASSED, ""),
    (f'<testcase name="[SynchronizedBeforeSuite]"/><testcase name="[It] {NAME}"/>', 0,
     State.PASSED, ""),
    (f'<testcase name="{NAME}"><failure>no pod</failure></testcase>', 1, State.FAILED, "no pod"),
    (f'<testcase name="[It] {NAME}"><error message="panic"/></testcase>', 1, State.FAILED, "panic"),
    (f'<testcase name="BeforeSuite"><failure>no node</failure></testcase>{OTHER}', 1,
     State.FAILED, "no node"),
    (f'<testcase name="{NAME}"><skipped/></testcase>', 0, State.SKIPPED, "skipped itself"),
    (f'<testcase name="{NAME}"/>', 2, State.FAILED, "exited with 2"),
    (OTHER, 0, State.FAILED, "no verdict"),
    ("<testcase", 0, State.FAILED, "no verdict"),
])
def test_the_verdict_needs_the_report_and_the_exit_code(tmp_path, cases, exit_code, state, words):
    (tmp_path / "junit_01.xml").write_text(f"<testsuite>{cases}</testsuite>")
    found, message = verdict(NAME, exit_code, tmp_path)
    assert found == state and words in message


@pytest.mark.parametrize("states, passed, counts", [
    ([State.PASSED, State.PASSED], True, "2 passed, 3 left out"),
    ([State.PASSED, State.FAILED], False, "1 passed, 1 failed, 3 left out"),
    ([State.PASSED, State.SKIPPED], False, "1 passed, 1 skipped, 3 left out"),
    ([State.PASSED], False, "1 passed, 1 not run, 3 left out"),
])
def test_a_run_passes_only_if_every_test_does(tmp_path, capsys, states, passed, counts):
    results = Results(tmp_path, ["a", "b"])
    added = [Result(name, state, 1, "log", "") for name, state in zip("ab", states)]
    for result in added:
        results.add(result)
    results.summarize(left_out=3)
    assert results.all_passed == passed and f"\n{counts}\n" in capsys.readouterr().out
    assert read_results(tmp_path) == added


def test_a_name_is_matched_as_text_and_to_its_end():
    assert re.search(pattern_of([NAME]), f"Kubernetes e2e suite {NAME}")
    assert not re.search(pattern_of([NAME]), f"{NAME} twice")


@pytest.mark.parametrize("name, chosen", [
    ("[k8s.io] Pods should be updated [Conformance]", True),
    ("[sig-api-machinery] Secrets should be consumable [NodeConformance] [Conformance]", True),
    ("[sig-network] Netpol should deny [Feature:NetworkPolicy]", True),
    ("[sig-api-machinery] Watchers should observe [Conformance]", False),
    ("[sig-network] Services should keep the source address", False),
])
def test_the_choice_of_tests(name, chosen):
    assert bool(selection.matching(selection.CHOSEN, [name])) == chosen


def test_an_edit_that_changes_nothing_is_an_error(tmp_path):
    (tmp_path / "a.go").write_text("new")
    with pytest.raises(ClusterError, match="nothing in a.go matches 'old'"):
        Edit("a.go", "old", "").apply(tmp_path)


def test_a_users_images_keep_the_last_part_of_their_names(tmp_path):
    archive = tmp_path / "images.tar"
    archive.write_bytes(layered_image(["registry.k8s.io/e2e-test-images/busybox:1.37.0-1", "b:2"]))
    assert [image.name for image in read_images(archive)] == ["busybox:1.37.0-1", "b:2"]
    archive.write_text("no archive")
    with pytest.raises(ClusterError, match="as an archive of `docker save`"):
        list(read_images(archive))


@pytest.mark.harness
@pytest.mark.parametrize("arguments, complaint", [
    (["--focus=("], "'(' is not a regular expression"),
    (["--jobs=0"], "'0' is not a number from 1 to 100"),
    ([f"--logs={REPOSITORY}"], "is not an empty folder"),
    (["--e2e-test=/bin/true"], "--e2e-test needs --images"),
    (["--e2e-test=/bin/true", "--list"], "is not an e2e.test"),
])
def test_mistakes_are_named(arguments, complaint):
    result = runner(*arguments)
    assert result.returncode == 2 and complaint in result.stderr


@pytest.mark.root
@pytest.mark.harness
@pytest.mark.long
class TestWithTheSuite:
    def test_every_exception_names_a_chosen_test_and_a_reason(self):
        build = find_build()
        names = Suite(build.directory / "e2e.test", build.directory).names()
        chosen = selection.matching(selection.CHOSEN, names)
        for entries in selection.EXCEPTIONS.values():
            for entry in entries:
                assert entry["reason"] and any(entry["test"] in name for name in chosen), entry

    def test_a_run_keeps_its_logs_and_nothing_else(self, tmp_path):
        result = runner("--focus=Docker Containers should use the image", f"--logs={tmp_path}")
        assert result.returncode == 0 and "\n1 passed\n" in result.stdout, result
        [passed] = read_results(tmp_path)
        assert os.path.getsize(passed.log) > 0
        assert (tmp_path / "parallel-cluster/hub/minion-scheduler.log").exists()
        assert not [directory for directory in cluster_directories()
                    if (state := ClusterState.load(directory)) and state.abandoned]
