"""Which tests run, and where."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

# Kubernetes 1.20 labels most tests of a node [k8s.io], and later releases [sig-node].
CHOSEN = (r"\[NodeConformance\]|\[Feature:NetworkPolicy\]|(NetworkPolicy|Netpol) API"
          r"|^\[(k8s\.io|sig-(node|storage|apps|network|scheduling|cli))\].*\[Conformance\]")

EXCEPTIONS = tomllib.loads(Path(__file__).with_name("exceptions.toml").read_text())


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if re.search(pattern, name)]


def is_left_out(name: str) -> bool:
    return _is_listed("left_out", name)


def needs_vm(name: str) -> bool:
    return _is_listed("in_vm", name)


def is_serial(name: str) -> bool:
    """Such a test fills or taints the nodes, and so needs a cluster to itself."""
    return "[Serial]" in name or "[Disruptive]" in name


def in_order(names: Iterable[str]) -> list[str]:
    """The slow tests come first, so that none runs alone at the end. The disruptive come last."""
    return sorted(names, key=lambda name: ("[Disruptive]" in name,
                                           not re.search(r"\[Slow\]|Probing container", name)))


def _is_listed(table: str, name: str) -> bool:
    return any(entry["test"] in name for entry in EXCEPTIONS.get(table, ()))
