"""Runs clang-format, clang-tidy, shellcheck, flake8 and mypy, skipping what has passed before.

A pass leaves a stamp in MINION_LINT_CACHE (~/.cache/minion/lint), named by a hash of the tool's
version, its command, and every file of the project that the result depends on.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "lint"
CACHE = Path(os.environ.get("MINION_LINT_CACHE") or Path.home() / ".cache" / "minion" / "lint")
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Check:
    tool: tuple[str, ...]
    arguments: tuple[str, ...]
    inputs: frozenset[Path]
    settings: str = ""  # Whatever else the result depends on.

    def stamp(self) -> Path:
        digest = hashlib.sha256()
        described = f"{tool_version(self.tool)}{self.arguments}{self.settings}"
        digest.update(described.replace(str(ROOT), "").encode())
        for path in sorted(self.inputs):
            digest.update(f"{path.relative_to(ROOT)}\0".encode())
            digest.update(path.read_bytes().replace(bytes(ROOT), b""))
        return CACHE / digest.hexdigest()

    def run(self) -> bool:
        stamp = self.stamp()
        if stamp.exists():
            return True
        result = subprocess.run([*self.tool, *self.arguments], cwd=ROOT, text=True, check=False,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                env={**os.environ, "MYPYPATH": "test"})
        if result.returncode != 0:
            print(f"{self.tool[-1]} failed:\n{result.stdout}", flush=True)
            return False
        stamp.touch()
        return True


@functools.cache
def tool_version(tool: tuple[str, ...]) -> str:
    return subprocess.check_output([*tool, "--version"], text=True)


def project_files(paths: list[str]) -> list[Path]:
    listed = subprocess.check_output(
        ["git", "-c", f"safe.directory={ROOT}", "ls-files", "-z", "--cached", "--others",
         "--exclude-standard", "--", *paths], cwd=ROOT, text=True)
    return sorted({ROOT / name for name in listed.split("\0") if (ROOT / name).is_file()})


def language(path: Path) -> str:
    if path.suffix:
        return {".cpp": "c++", ".h": "c++", ".sh": "shell", ".py": "python"}.get(path.suffix, "")
    with path.open("rb") as file:
        first = file.readline(200)
    if not first.startswith(b"#!"):
        return ""
    return "python" if b"python" in first else "shell"


def reached_from(source: Path) -> frozenset[Path]:
    """The file, and every file of the project that it includes, directly or indirectly."""
    reached, waiting = {source}, [source]
    while waiting:
        including = waiting.pop()
        for name in INCLUDE.findall(including.read_text()):
            for base in (ROOT, ROOT / "test" / "unit", including.parent):
                if (included := base / name).is_file() and included not in reached:
                    reached.add(included)
                    waiting.append(included)
    return frozenset(reached)


def tidy_checks(files: list[Path]) -> Iterator[Check]:
    """One check for each library or program, with all its sources as one translation unit.

    clang-tidy spends most of its time in the system's headers, and reads them once for each unit.
    The largest units come first, so that no core waits long for another at the end.
    """
    subprocess.run(["cmake", "--preset", "lint", "--log-level=WARNING"], cwd=ROOT, check=True,
                   stdout=subprocess.DEVNULL)
    units = [(entry, reached_from(Path(entry["file"])))
             for entry in json.loads((BUILD / "compile_commands.json").read_text())]
    unchecked = set(files)
    for entry, reached in sorted(units, key=lambda unit: -len(unit[1])):
        if any(path.suffix == ".cpp" or path in unchecked for path in reached.intersection(files)):
            unchecked -= reached
            arguments = ("--quiet", f"-p={BUILD}", "--config-file=.clang-tidy",
                         "--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-error",
                         entry["file"])
            yield Check(("clang-tidy",), arguments, reached | {ROOT / ".clang-tidy"},
                        entry["command"])
    if unchecked:
        sys.exit(f"no target compiles {', '.join(map(str, sorted(unchecked)))}")


def is_test(path: Path) -> bool:
    return path.name.startswith("test_") or path.name == "conftest.py" or any(
        part in ("e2e", "tests") for part in path.relative_to(ROOT).parts)


def checks(files: list[Path], tidy: bool) -> Iterator[Check]:
    def written_in(name: str, among: list[Path]) -> list[Path]:
        return [path for path in among if language(path) == name]

    def together(tool: tuple[str, ...], flags: list[str], paths: list[Path],
                 also: list[Path]) -> Iterator[Check]:
        if paths:
            yield Check(tool, (*flags, *map(str, paths)), frozenset([*paths, *also]))

    everything = project_files([])
    cpp, python = written_in("c++", files), written_in("python", files)
    if cpp and tidy:
        yield from tidy_checks(cpp)
    yield from together(("clang-format",), ["--dry-run", "--Werror"], cpp, [ROOT / ".clang-format"])
    yield from together(("shellcheck",), ["--external-sources"], written_in("shell", files),
                        written_in("shell", everything))
    yield from together((sys.executable, "-m", "flake8"), [], python, [ROOT / ".flake8"])
    yield from together(
        (sys.executable, "-m", "mypy"),
        ["--strict", "--explicit-package-bases", "--scripts-are-modules", "--cache-dir=build/mypy"],
        [path for path in python if not is_test(path)], written_in("python", everything))


def main() -> int:
    parser = argparse.ArgumentParser(prog=".ci/lint", description=__doc__)
    parser.add_argument("--no-tidy", action="store_true", help="leave out the slow clang-tidy")
    parser.add_argument("paths", nargs="*", metavar="PATH")
    options = parser.parse_args()
    files = project_files([os.path.abspath(path) for path in options.paths])
    if not files:
        sys.exit(f"git knows no file under {', '.join(options.paths)}")
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passes = list(pool.map(Check.run, list(checks(files, not options.no_tidy))))
    print(f"lint: {len(files)} files; {passes.count(False)} of {len(passes)} checks found faults")
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
