"""Checks JSON against the schema and normalises it, as a trip through protobuf does."""

import base64
import json
import math
import re
from typing import Any, NamedTuple

from .messages import Json
from .schema import ENUMERATIONS, MESSAGES


class Field(NamedTuple):
    name: str
    kind: str
    mark: str
    default: str


_FIELDS = {name: [Field(*parts) for parts in re.findall(r"(\w+):(\w+)([!*=]|{})?(\w*)", text)]
           for name, text in MESSAGES.items()}
_VALUES = {name: re.compile("|".join(text.split())) for name, text in ENUMERATIONS.items()}
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array",
               dict: "object", type(None): "null"}


def convert(kind: str, message: object) -> Json:
    """Drops unknown fields and adds defaults. Raises ValueError with Mesos's wording."""
    if not isinstance(message, dict):
        raise ValueError("Expecting a JSON object")
    missing: list[str] = []
    result = _message(kind, message, "", missing)
    if missing:
        raise ValueError(f"Missing required fields: {', '.join(missing)}")
    return result


def _message(kind: str, message: Json, prefix: str, missing: list[str]) -> Json:
    result: Json = {}
    for field in _FIELDS[kind]:
        given, path = message.get(field.name), prefix + field.name
        value: object
        if given is None:
            value = None
        elif field.mark == "*":
            items = given if isinstance(given, list) else [given]
            value = [_value(field, item, f"{path}[{index}].", missing)
                     for index, item in enumerate(items) if item is not None] or None
        elif field.mark == "{}" and isinstance(given, dict):
            value = {key: _value(field, item, f"{path}.", missing)
                     for key, item in given.items()} or None
        else:
            value = _value(field, given, f"{path}.", missing)
        if value is None and field.default:
            value = _value(field, field.default, path, missing)
        if value is not None:
            result[field.name] = value
        elif field.mark == "!":
            missing.append(path)
    return result


def _value(field: Field, value: Any, prefix: str, missing: list[str]) -> object:
    if isinstance(value, str):
        if field.kind == "string":
            return value
        if field.kind == "bytes":
            return _bytes(field, value)
        if field.kind in _VALUES:
            if _VALUES[field.kind].fullmatch(value):
                return value
            if field.mark == "!":
                raise ValueError(f"Failed to find enum for '{value}'")
            return None
        if field.kind == "double" and value == "Infinity":
            return value
        if field.kind in ("int", "double", "bool"):
            value = parse_json(value)
    json_type = _JSON_TYPES[type(value)]
    if json_type == "object" and field.kind in _FIELDS:
        return _message(field.kind, value, prefix, missing)
    if json_type == "number" and field.kind in ("int", "double"):
        return int(value) if field.kind == "int" else float(value)
    if (json_type, field.kind) in (("boolean", "bool"), ("object", "object")):
        return value
    raise ValueError(f"Not expecting a JSON {json_type} for field '{field.name}'")


def _bytes(field: Field, text: str) -> str:
    digits = "".join(text.partition("=")[0].split())
    if stray := re.search("[^A-Za-z0-9+/]", digits):
        raise ValueError(f"Failed to base64 decode bytes field '{field.name}': "
                         f"Invalid character '{stray[0]}'")
    return base64.b64encode(base64.b64decode(digits + "==")).decode()


def parse_json(text: str) -> object:
    """Python reads a bare NaN or Infinity, which Mesos does not."""
    def finite(number: str) -> float:
        if not math.isfinite(float(number)):
            raise ValueError(f"syntax error at line 1 near: {number}")
        return float(number)

    try:
        return json.loads(text, parse_constant=finite, parse_float=finite)
    except json.JSONDecodeError as error:
        near = text[error.pos:].partition("\n")[0]
        raise ValueError(f"syntax error at line {error.lineno} near: {near}") from error
