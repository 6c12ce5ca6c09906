"""The command line."""

import argparse
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cluster import REPOSITORY

from .selection import CHOSEN

_DESCRIPTION = """\
Runs Kubernetes' own end-to-end tests on the local cluster. It needs root. It exits with 1 unless
every test passes, and with 2 if it cannot run them. docs/conformance.md has more."""


@dataclass(frozen=True)
class Options:
    focus: str
    skip: str | None
    select: str
    rerun: Path | None
    left_out: bool
    list: bool
    stock: bool
    e2e_test: Path | None
    images: Sequence[Path]
    jobs: int
    logs: Path


def parse_options() -> Options:
    parser = argparse.ArgumentParser(prog="test/conformance/run", description=_DESCRIPTION,
                                     allow_abbrev=False)
    add = parser.add_argument
    add("--focus", type=_pattern, default="", metavar="REGEX",
        help="run only the chosen tests whose names match")
    add("--skip", type=_pattern, metavar="REGEX", help="do not run the tests whose names match")
    add("--select", type=_pattern, default=CHOSEN, metavar="REGEX",
        help="choose from all of the suite's tests, in place of the usual choice")
    add("--rerun", type=_path, metavar="DIR",
        help="run only the tests that failed or were skipped in the run whose logs are in DIR")
    add("--left-out", action="store_true", help="run only the tests that are otherwise left out")
    add("--list", action="store_true", help="print the tests' names, and run none")
    add("--stock", action="store_true",
        help="test the stock kubelet, kube-proxy and kube-scheduler in place of Minion")
    add("--e2e-test", type=_path, metavar="FILE",
        help="use this e2e.test in place of the one from Debian's source; it needs --images")
    add("--images", type=_path, action="append", default=[], metavar="FILE",
        help="also serve the images in this archive of `docker save`; may be repeated")
    add("--jobs", type=_count, default=10, metavar="N", help="how many tests run at once (10)")
    add("--logs", type=_path, metavar="DIR",
        default=REPOSITORY / "build" / "conformance" / time.strftime("%Y%m%d-%H%M%S"),
        help="a new or empty folder for the logs (build/conformance/DATE-TIME)")
    options = Options(**vars(parser.parse_args()))
    if options.e2e_test and not (options.images or options.list):
        parser.error("--e2e-test needs --images, since the cluster reaches no outside registry")
    if options.logs.exists() and not (options.logs.is_dir() and not any(options.logs.iterdir())):
        parser.error(f"--logs: {options.logs} is not an empty folder")
    return options


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def _path(text: str) -> Path:
    return Path(text).resolve()


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 100")
    return int(text)
