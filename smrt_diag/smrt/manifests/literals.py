"""Manifest values as SQL text that cannot become anything more than a value."""

import json
import math
import re
from typing import Any

from smrt_diag.text.sql_tokens import QUOTED, quote_string

_TIME_KEYWORDS = frozenset(
    {"current_timestamp", "current_date", "current_time", "localtime", "localtimestamp"}
)

# For recognising a default such as `lower(hex(randomblob(16)))`, from the inside out.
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
_PARENTHESIS = re.compile("[()]")
_PARENTHESIS_IN_BRACKETS = re.compile(r"\[[^\]]*[()]")


def default_sql(value: Any, abstract_type: str, engine: str | None) -> str:
    """Return the SQL that s-m-r-t writes after DEFAULT for a manifest's value.

    On a column of any type, a time keyword or a call with literal arguments is SQL as it stands.
    Any other value is converted to the column's type by JavaScript's rules.
    """
    if value is None:
        return "'null'" if abstract_type == "JSON" else "NULL"
    if isinstance(value, str):
        if value.lower() in _TIME_KEYWORDS:
            return value
        if _is_call(value):
            return f"({value})" if engine == "sqlite" else value
    match abstract_type:
        case "INTEGER":
            return _number_text(value, round_down=True)
        case "REAL":
            return _number_text(value)
        case "BOOLEAN" if engine == "sqlite":
            return "1" if _is_truthy(value) else "0"
        case "BOOLEAN":
            return "TRUE" if _is_truthy(value) else "FALSE"
        case "TIMESTAMP" if not isinstance(value, str):
            return "CURRENT_TIMESTAMP"
        case "JSON":
            return quote_string(_json_text(value))
    return quote_string(_string_text(value))


def is_one_expression(sql: str) -> bool:
    """Say whether raw SQL stays, on every engine, inside the clause that it is put into."""
    # In PostgreSQL's E'' a backslash escapes a quote, so the string ends elsewhere than it seems.
    if "\\" in sql and _ESCAPE_STRING.search(sql):
        return False
    unquoted = _QUOTED.sub(" ", sql)
    # SQLite reads [...] as a quoted name, which hides any quote or parenthesis in it.
    has_quoted_bracket = unquoted.count("]") != sql.count("]")
    if "[" in unquoted and (has_quoted_bracket or _PARENTHESIS_IN_BRACKETS.search(unquoted)):
        return False
    return _has_balanced_parentheses(unquoted) and not _UNSAFE.search(unquoted)


def _has_balanced_parentheses(sql: str) -> bool:
    depth = 0
    for parenthesis in _PARENTHESIS.findall(sql):
        depth += 1 if parenthesis == "(" else -1
        if depth < 0:
            return False
    return depth == 0


def _is_call(text: str) -> bool:
    """Say whether text is one function call whose arguments are literals or such calls."""
    text = text.strip()
    if not text.endswith(")"):
        return False
    # Each string, and then each innermost call, becomes a number, until one flat call is left.
    text = _STRING.sub(" 0 ", text)
    for _ in range(_MAX_NESTED_CALLS):
        if _FLAT_CALL.fullmatch(text):
            return True
        text = _FLAT_CALL.sub("0", text)
    return False


def _is_truthy(value: Any) -> bool:
    """Return JavaScript's `Boolean(value)`, which is true even for an empty array or object."""
    return isinstance(value, dict | list) or bool(value)


def _number_text(value: Any, *, round_down: bool = False) -> str:
    """Return what JavaScript's `Number(value) || 0` gives, as text."""
    if isinstance(value, int):
        return str(int(value))  # a boolean becomes 0 or 1
    try:
        number = float(value)
    except (TypeError, ValueError):
        return "0"
    if not math.isfinite(number):
        return "0"
    if round_down:
        return str(math.floor(number))
    return repr(number).removesuffix(".0")


def _string_text(value: Any) -> str:
    """Return what JavaScript's `String(value)` gives."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ",".join("" if item is None else _string_text(item) for item in value)
    if isinstance(value, dict):
        return "[object Object]"
    if isinstance(value, bool):
        return "true" if value else "false"
    return _number_text(value)


def _json_text(value: Any) -> str:
    """Return the JSON that s-m-r-t stores for a default. A string that is JSON stays as it is."""
    if value == "":
        return "null"
    if value == "[object Object]":  # an object that was turned into a string on the way
        return "{}"
    if isinstance(value, str) and _is_json(value):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_constant=int)  # NaN and Infinity are not JSON, and fail as `int`
    except (ValueError, RecursionError):
        return False
    return True
