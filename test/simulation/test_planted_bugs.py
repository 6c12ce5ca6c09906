"""The simulation can fail: each of these bugs, planted alone in the real code, breaks a promise."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from cluster import REPOSITORY

BUILD = REPOSITORY / "build" / "release"

BUGS = {
    "a pod that must not run twice gets a new task": (
        "scheduler/core/pods/reconcile_pods.cpp",
        "const bool may_have_run = fresh->status.start_time || "
        "(had_task && !tracked->last_ending);",
        "const bool may_have_run = fresh->status.start_time.has_value();",
        "runs a second time"),
    "a new executor stops what it has not yet heard of": (
        "executor/pods/desired_pod.cpp",
        "(node_state.api_known || is_static == true);", "true;",
        "the living pod .* is stopped|has lost the data"),
    "a task ends as soon as its pod begins to stop": (
        "executor/mesos/next_update.cpp",
        "if (!pod.settled) {", "if (!pod.settled && !pod.stopped) {",
        "runs on . with no task"),
    "a worker ignores the request to stop its pod": (
        "executor/pods/pod_worker.cpp",
        ".stop_request = eviction_ ? eviction_ : stop_request_,", "",
        "is still terminating|is left with|has come back"),
    "a new executor forgets which tasks have had their pods": (
        "executor/pods/pod_manager.cpp",
        "task_store_->note_pod(worker.desired().task, worker.resizer().size());", "{}",
        "runs on . with no task|living pod|runs a second time|no good reason"),
    "a resize does not wait for Mesos": (
        "executor/resources/room.cpp",
        "if (available.covers(wanted)) return", "if (available.memory >= wanted.memory) return",
        "of CPU on ., and Mesos holds"),
    "an extension task outlives its pod's need": (
        "executor/resources/extension_plan.cpp",
        "if (needed == CpuAndMemory()) return {};",
        "if (needed == CpuAndMemory()) return extensions;",
        "holds more than it needs|is left with extension"),
    "an unreachable task is taken for lost": (
        "scheduler/core/tasks/reconcile_tasks.cpp",
        "task.stage == Stage::kUnreachable && should_give_up(task)",
        "task.stage == Stage::kUnreachable",
        "called finished, and runs|removed while it runs|living pod"),
    "the offers of a lost launch are never given back": (
        "scheduler/core/tasks/status_updates.cpp",
        "context_.call(mesos::call::Decline{task.offers});", "",
        "holds an offer|fits, and waits"),
    "a download is not checked": (
        "executor/upgrade/download.cpp",
        "if (digest == expected) return {};", "if (!digest.empty()) return {};",
        "runs a program that the scheduler has not named"),
    "a roll evicts pods that could have stayed": (
        "scheduler/core/agents/tracked_agent.cpp",
        "minion_->plan.method == UpgradeMethod::kEviction", "!minion_->revision.empty()",
        "is evicted unasked|the living pod .* is stopped"),
}


def build_with(directory, source, right, wrong):
    """Compiles the one batch again, and links it ahead of the library that has the original."""
    text = (REPOSITORY / source).read_text()
    assert text.count(right) == 1, f"{source} has changed; plant the bug anew"
    (directory / "planted.cpp").write_text(text.replace(right, wrong))
    [batch] = [entry for entry in json.loads((BUILD / "compile_commands.json").read_text())
               if f'/{source}"' in Path(entry["file"]).read_text()]
    (directory / "batch.cpp").write_text(Path(batch["file"]).read_text().replace(
        str(REPOSITORY / source), str(directory / "planted.cpp")))
    compiler = shlex.split(batch["command"])
    subprocess.run([*compiler[:compiler.index("-o")], "-O0", "-w", "-c", "batch.cpp"],
                   cwd=directory, check=True)
    link = subprocess.check_output(["ninja", "-t", "commands", "-s", "test/simulate"], cwd=BUILD,
                                   text=True)
    linker = shlex.split(link.split("&&")[1])
    linker[linker.index("-o") + 1] = directory / "simulate"
    subprocess.run([linker[0], directory / "batch.o", *linker[1:]], cwd=BUILD, check=True)
    return directory / "simulate"


@pytest.mark.full
@pytest.mark.long
@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(tmp_path, bug):
    source, right, wrong, complaint = BUGS[bug]
    result = subprocess.run(
        [build_with(tmp_path, source, right, wrong), "--seeds=20000", "--most-failures=1"],
        capture_output=True, text=True, check=False)
    print(result.stdout.partition("\n")[0])
    assert result.returncode == 1 and re.search(complaint, result.stdout), result.stdout
