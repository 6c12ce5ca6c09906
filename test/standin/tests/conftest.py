import contextlib
import os
import signal
from pathlib import Path

import pytest

from .live import Mesos


@pytest.fixture
def mesos(tmp_path):
    """Executors outlive their agent, so they are found by their sandboxes and ended too."""
    live = Mesos(tmp_path)
    yield live
    for program in live.programs:
        program.kill()
        print(program.log.read_text()[-5000:])
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(tmp_path):
                os.kill(int(process.name), signal.SIGKILL)
