"""Manifest values as SQL text that cannot become anything more than a value."""

import json
import math
import re
from typing import Any

from smrt_diag.text.sql_tokens import QUOTED, quote_string

_TIME_KEYWORDS = frozenset(
    {"current_timestamp", "current_date", "current_time", "localtime", "localtimestamp"}
)
_STRING = re.compile(r"(?<![\w'])(?:'[^']*+')++")
_ARGUMENT = r"\s*+(?:[-+]?\d++(?:\.\d++)?|null|true|false)\s*+"
_FLAT_CALL = re.compile(
    rf"(?ai)(?<![\w.])[a-z_][\w.]*+\s*+\((?:\s*+|{_ARGUMENT}(?:,{_ARGUMENT})*+)\)"
)
_MAX_NESTED_CALLS = 16

_QUOTED = re.compile(QUOTED)
# Ends a statement, or opens a comment or a kind of quotes that only some engines know.
_UNSAFE = re.compile(r"""[;'"`$\\]|--|/\*""")
_ESCAPE_STRING = re.compile(r"[eE]'")


def default_sql(value: Any, abstract_type: str, engine: str | None) -> str:
    """Spell a column's default as s-m-r-t does."""
    if value is None:
        return "'null'" if abstract_type == "JSON" else "NULL"
    if isinstance(value, str):
        if value.lower() in _TIME_KEYWORDS:
            return value
        if _is_call(value):
            return f"({value})" if engine == "sqlite" else value
    match abstract_type:
        case "INTEGER" | "REAL":
            return _number(value, whole=abstract_type == "INTEGER")
        case "BOOLEAN":
            truthy = isinstance(value, dict | list) or bool(value)
            return str(int(truthy)) if engine == "sqlite" else str(truthy).upper()
        case "TIMESTAMP" if not isinstance(value, str):
            return "CURRENT_TIMESTAMP"
        case "JSON":
            return quote_string(_json(value))
    return quote_string(_text(value))


def is_one_expression(sql: str) -> bool:
    """Say whether raw SQL stays, on every engine, inside the clause that it is put into."""
    outside = _QUOTED.sub(" ", sql)
    # An E'' string, or SQLite's [name], would end somewhere else than plain quotes do.
    if "\\" in sql and _ESCAPE_STRING.search(sql):
        return False
    if "[" in outside and outside.count("]") != sql.count("]"):
        return False
    depth = 0
    for parenthesis in re.findall("[()]", outside):
        depth += 1 if parenthesis == "(" else -1
        if depth < 0:
            return False
    return depth == 0 and not _UNSAFE.search(outside) and not re.search(r"\[[^\]]*[()]", outside)


def _is_call(text: str) -> bool:
    text = text.strip()
    if not text.endswith(")"):
        return False
    text = _STRING.sub(" 0 ", text)
    for _ in range(_MAX_NESTED_CALLS):
        if _FLAT_CALL.fullmatch(text):
            return True
        text = _FLAT_CALL.sub("0", text)
    return False


def _number(value: Any, whole: bool = False) -> str:
    """Return what JavaScript's `Number(value) || 0` gives."""
    if isinstance(value, int):
        return str(int(value))
    try:
        number = float(value)
        floor = math.floor(number)  # which refuses NaN and infinity
    except (TypeError, ValueError, OverflowError):
        return "0"
    return str(floor) if whole else repr(number).removesuffix(".0")


def _text(value: Any) -> str:
    """Return what JavaScript's `String` gives."""
    if isinstance(value, list):
        return ",".join("" if item is None else _text(item) for item in value)
    if isinstance(value, dict):
        return "[object Object]"
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else _number(value)


def _json(value: Any) -> str:
    if value in ("", "[object Object]"):
        return "{}" if value else "null"
    if isinstance(value, str) and _is_json(value):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_constant=int)  # NaN and Infinity are not JSON, and fail as `int`
    except (ValueError, RecursionError):
        return False
    return True
