"""Building command lines, and running commands that end by themselves."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from .errors import ClusterError
from .waiting import scaled

Argument = str | Path
Result = subprocess.CompletedProcess[str]

REPOSITORY = Path(__file__).resolve().parents[2]


def search_path() -> str:
    """PATH, with the directories that a plain `su` leaves out."""
    return os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"


def require_program(name: str, package: str) -> Path:
    found = shutil.which(name, path=search_path())
    if not found:
        raise ClusterError(f"{name} is not on PATH; install Debian's {package} package")
    return Path(found)


def sanitizer_options() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}


def clean_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Keeps the caller's proxies, KUBECONFIG, DOCKER_HOST and MESOS_* away from the cluster."""
    return {"PATH": search_path(), "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1",
            **sanitizer_options(), **(extra or {})}


def merge_flags(defaults: Sequence[Argument], overrides: Sequence[Argument]) -> list[str]:
    """Appends `overrides`, dropping each `--name=value` default that they name again."""
    def name(word: Argument) -> str:
        return str(word).partition("=")[0]

    replaced = {name(word) for word in overrides if str(word).startswith("--")}
    kept = [word for word in defaults if name(word) not in replaced]
    return [str(word) for word in (*kept, *overrides)]


def run(*command: Argument, wrapper: Sequence[Argument] = (), check: bool = True,
        input: str = "", env: Mapping[str, str] | None = None, timeout: float = 120) -> Result:
    """Runs a command and captures its output. Errors leave `wrapper` out of the command line."""
    shown = shlex.join(map(str, command))
    try:
        result = subprocess.run(
            [*wrapper, *command], input=input, capture_output=True, encoding="utf-8",
            errors="replace", env=clean_environment(env), timeout=scaled(timeout))
    except subprocess.TimeoutExpired as error:
        output = (error.stdout or b"") + (error.stderr or b"")
        raise ClusterError(f"`{shown}` did not end within {error.timeout:g} s:\n"
                           + output.decode(errors="replace")) from None
    except OSError as error:
        raise ClusterError(f"cannot run `{shown}`: {error.strerror}") from None
    if check and result.returncode != 0:
        raise ClusterError(f"`{shown}` exited with {result.returncode}:\n"
                           + (result.stdout + result.stderr).rstrip())
    return result
