"""Reads a command line as Mesos does, into a dataclass whose fields are the flags."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NewType, TypeVar

Seconds = NewType("Seconds", float)

_NANOSECONDS = {
    "ns": 1, "us": 10**3, "ms": 10**6, "secs": 10**9, "mins": 60 * 10**9,
    "hrs": 3600 * 10**9, "days": 86400 * 10**9, "weeks": 604800 * 10**9,
}


class Fatal(Exception):
    """The program cannot start or go on. It prints the text and exits with 1."""


@dataclasses.dataclass
class CommonFlags:
    ip: str = "127.0.0.1"
    hostname: str = ""
    work_dir: str = ""
    # The rest are accepted and change nothing.
    hostname_lookup: bool = True
    quiet: bool = False
    logging_level: str = "INFO"
    logbufsecs: int = 0
    log_dir: str = ""


Flags = TypeVar("Flags", bound=CommonFlags)


def parse_duration(text: str) -> Seconds:
    match = re.fullmatch(r"(\d*\.?\d+)([a-z]+)", text)
    if not match or match[2] not in _NANOSECONDS:
        raise ValueError(f"Invalid duration '{text}'; the units are {', '.join(_NANOSECONDS)}")
    return Seconds(float(match[1]) * _NANOSECONDS[match[2]] / 1e9)


def format_duration(seconds: float) -> str:
    """Uses the largest unit that fits, or the one below if only that gives a whole number."""
    nanoseconds = round(seconds * 1e9)
    units = [unit for unit in _NANOSECONDS.items() if unit[1] <= max(nanoseconds, 1)][::-1]
    name, size = next((unit for unit in units[:2] if nanoseconds % unit[1] == 0), units[0])
    return f"{nanoseconds / size:.15g}{name}"


def show(flags: CommonFlags) -> dict[str, str]:
    """As the flags' endpoints do, which leave out those that have no value."""
    def text(kind: object, value: Any) -> str:
        if kind is Seconds:
            return format_duration(value)
        return str(value).lower() if kind is bool else str(value)

    return {field.name: shown for field in dataclasses.fields(flags)
            if (shown := text(field.type, getattr(flags, field.name)))}


def _convert(kind: object, text: str) -> object:
    if text.startswith("file://"):
        text = Path(text.removeprefix("file://")).read_text()
    if kind is bool:
        if text not in ("true", "1", "false", "0"):
            raise ValueError("Expecting a boolean (e.g., true or false)")
        return text in ("true", "1")
    if kind is Seconds:
        return parse_duration(text)
    return int(text) if kind is int else text


def parse(kind: type[Flags], arguments: Sequence[str], environment: Mapping[str, str]) -> Flags:
    types = {field.name: field.type for field in dataclasses.fields(kind)}
    texts = {name: environment[f"MESOS_{name.upper()}"]
             for name in types if f"MESOS_{name.upper()}" in environment}
    # Mesos skips whatever does not start with two dashes, so "--port 5050" sets no port.
    for argument in (argument for argument in arguments if argument.startswith("--")):
        given, has_value, text = argument[2:].partition("=")
        name = given.removeprefix("no-")
        if name not in types:
            raise Fatal(f"Failed to load unknown flag '{name}' (or the stand-in lacks it)")
        if not has_value and types[name] is not bool:
            raise Fatal(f"Failed to load non-boolean flag '{name}': Missing value")
        if has_value and name != given:
            raise Fatal(f"Failed to load flag '{name}' via '{given}' with value '{text}'")
        texts[name] = text if has_value else str(name == given).lower()
    values: dict[str, Any] = {}
    for name, text in texts.items():
        try:
            values[name] = _convert(types[name], text)
        except (ValueError, OSError) as error:
            raise Fatal(f"Failed to load flag '{name}': {error}") from error
    flags = kind(**values)
    if not flags.work_dir:
        raise Fatal("Flag 'work_dir' is required, but it was not provided")
    flags.hostname = flags.hostname or flags.ip
    return flags
