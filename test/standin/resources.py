"""Exact arithmetic on resources, and their forms in JSON, flags and error messages."""

import re
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from .messages import Json, compact

Ranges = tuple[tuple[int, int], ...]
# A scalar is counted in thousandths.
Amount = int | Ranges
# Reservations show as `reservations`, as the older `role`, or (on endpoints) as both.
Form = Literal["refined", "legacy", "endpoint"]


class Key(NamedTuple):
    """Amounts add up only when all of this is equal."""

    name: str
    is_scalar: bool
    reservations: tuple[tuple[str, str], ...] = ()
    allocated_to: str | None = None

    @property
    def role(self) -> str:
        return self.reservations[-1][1] if self.reservations else "*"


def _merge(ranges: Iterable[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for begin, end in sorted(ranges):
        if merged and begin <= merged[-1][1] + 1:
            begin, end = merged[-1][0], max(merged.pop()[1], end)
        merged.append((begin, end))
    return tuple(merged)


def _add(left: Amount, right: Amount) -> Amount:
    if isinstance(left, int) and isinstance(right, int):
        return left + right
    assert isinstance(left, tuple) and isinstance(right, tuple)
    return _merge(left + right)


def _subtract(left: Amount, right: Amount) -> Amount:
    if isinstance(left, int) and isinstance(right, int):
        return max(left - right, 0)
    assert isinstance(left, tuple) and isinstance(right, tuple)
    for low, high in right:
        left = tuple(piece for begin, end in left
                     for piece in ((begin, min(end, low - 1)), (max(begin, high + 1), end))
                     if piece[0] <= piece[1])
    return left


def _show(amount: Amount) -> str:
    if isinstance(amount, int):
        return f"{amount / 1000:.15g}"
    return "[" + ", ".join(f"{begin}-{end}" for begin, end in amount) + "]"


def _read(resource: Json) -> tuple[Key, Amount]:
    reservations = tuple((each.get("type", "UNKNOWN"), each.get("role", ""))
                         for each in upgrade(resource).get("reservations", []))
    key = Key(resource["name"], "scalar" in resource, reservations,
              resource.get("allocation_info", {}).get("role"))
    if key.is_scalar:
        return key, round(min(float(resource["scalar"]["value"]), 1e15) * 1000)
    return key, _merge((each["begin"], each["end"])
                       for each in resource.get("ranges", {}).get("range", []))


def _describe(key: Key, amount: Amount) -> str:
    allocation = f"(allocated: {key.allocated_to})" if key.allocated_to else ""
    reservations = ", ".join(f"({kind},{role})" for kind, role in key.reservations)
    reservations = f"(reservations: [{reservations}])" if reservations else ""
    return f"{key.name}{allocation}{reservations}:{_show(amount)}"


def describe(resource: Json) -> str:
    return _describe(*_read(resource))


def upgrade(resource: Json) -> Json:
    """The resource in the refined form."""
    result = {field: value for field, value in resource.items()
              if field not in ("role", "reservation")}
    if resource.get("role", "*") != "*" and "reservations" not in resource:
        kind = "DYNAMIC" if "reservation" in resource else "STATIC"
        result["reservations"] = [{"type": kind, "role": resource["role"]}]
    return result


def parse_value(text: str) -> Json:
    """The value of a resource or attribute in a flag: `2.5`, `[1-4,8-9]` or other text."""
    text = text.replace(" ", "")
    if re.fullmatch(r"\[(\d+-\d+,?)*\]", text):
        ranges = _merge((int(low), int(high)) for low, high in re.findall(r"(\d+)-(\d+)", text))
        return _value(ranges)
    if re.fullmatch(r"-?\d*\.?\d+(e\d+)?", text):
        return {"type": "SCALAR", "scalar": {"value": float(text)}}
    if not text or re.search(r"[][{}]", text):
        raise ValueError(f"'{text}' is neither a number, a list of ranges nor plain text")
    return {"type": "TEXT", "text": {"value": text}}


def _value(amount: Amount) -> Json:
    if isinstance(amount, int):
        return {"type": "SCALAR", "scalar": {"value": amount / 1000}}
    return {"type": "RANGES",
            "ranges": {"range": [{"begin": begin, "end": end} for begin, end in amount]}}


class Resources:
    """An immutable collection that holds no empty amount."""

    def __init__(self, amounts: Iterable[tuple[Key, Amount]] = ()) -> None:
        self._amounts: dict[Key, Amount] = {}
        for key, amount in amounts:
            if amount:
                known = self._amounts.get(key)
                self._amounts[key] = amount if known is None else _add(known, amount)

    @staticmethod
    def of(*messages: Json) -> "Resources":
        """The sum of the `resources` fields of these messages."""
        return Resources(_read(resource) for message in messages
                         for resource in message.get("resources", []))

    @staticmethod
    def total(parts: Iterable["Resources"]) -> "Resources":
        return Resources(item for part in parts for item in part._amounts.items())

    def __add__(self, other: "Resources") -> "Resources":
        return Resources.total((self, other))

    def __sub__(self, other: "Resources") -> "Resources":
        return Resources((key, _subtract(amount, other._amounts[key])
                          if key in other._amounts else amount)
                         for key, amount in self._amounts.items())

    def __contains__(self, other: "Resources") -> bool:
        return not other - self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Resources) and self._amounts == other._amounts

    def __bool__(self) -> bool:
        return bool(self._amounts)

    def __str__(self) -> str:
        return "; ".join(_describe(*item) for item in self._amounts.items()) or "{}"

    def keys(self) -> list[Key]:
        return list(self._amounts)

    def where(self, wanted: Callable[[Key], object]) -> "Resources":
        return Resources(item for item in self._amounts.items() if wanted(item[0]))

    def allocated(self, role: str | None) -> "Resources":
        return Resources((key._replace(allocated_to=role), amount)
                         for key, amount in self._amounts.items())

    def scalar(self, name: str) -> float:
        """Built as Mesos builds it, so 1140 thousandths give a little more than 1.14."""
        whole, thousandths = divmod(sum(amount for key, amount in self._amounts.items()
                                        if key.name == name and isinstance(amount, int)), 1000)
        return whole + thousandths / 1000

    def to_json(self, form: Form = "refined") -> list[Json]:
        return [compact(
            name=key.name, **_value(amount),
            role=None if form == "refined" else key.role,
            allocation_info={"role": key.allocated_to} if key.allocated_to else None,
            reservations=[{"type": kind, "role": role} for kind, role in key.reservations
                          if form != "legacy"],
        ) for key, amount in self._amounts.items()]

    def summary(self) -> Json:
        """The flat form of the /state endpoints."""
        flat = Resources((Key(key.name, key.is_scalar), amount)
                         for key, amount in self._amounts.items())
        return {"cpus": 0.0, "gpus": 0.0, "mem": 0.0, "disk": 0.0} | {
            key.name: amount / 1000 if isinstance(amount, int) else _show(amount)
            for key, amount in flat._amounts.items()}
