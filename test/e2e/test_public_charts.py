"""The resources that public charts give their containers are all supported.

The charts' pod specs are not part of this project, so this runs only where MINION_SHARED_DIR, or
else ../shared, has them in charts/workloads.jsonl.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from cluster import REPOSITORY, binary, scaled
from pods import container, pod

WORKLOADS = Path(os.environ.get("MINION_SHARED_DIR") or REPOSITORY.parent / "shared",
                 "charts", "workloads.jsonl")
pytestmark = [pytest.mark.full,
              pytest.mark.skipif(not WORKLOADS.is_file(), reason=f"there is no {WORKLOADS}")]


def warnings_about(spec):
    containers = [container(name=each["name"], resources=each.get("resources") or {})
                  for each in (*(spec.get("initContainers") or []), *spec["containers"])]
    return subprocess.run([binary("minion"), "check", "-"], input=json.dumps(pod("a", *containers)),
                          text=True, capture_output=True, timeout=scaled(60), check=True).stderr


def test_minion_check_accepts_the_resources_of_every_workload():
    lines = WORKLOADS.read_text().splitlines()
    assert any("ephemeral-storage" in line for line in lines)
    assert [f"{each['chart']}/{each['name']}: {warnings}" for each in map(json.loads, lines)
            if (warnings := warnings_about(each["spec"]))] == []
