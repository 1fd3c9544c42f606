"""The hashes that s-m-r-t records in smrt-knowledge.json, computed the way JavaScript does."""

import json
from decimal import Decimal
from hashlib import sha256
from typing import Any

from smrt_diag.smrt.manifests.naming import locale_key
from smrt_diag.smrt.workspace.loose_json import is_number

_MAX_ARRAY_INDEX = 2**32 - 2
_MAX_ARRAY_INDEX_DIGITS = len(str(_MAX_ARRAY_INDEX))


def text_hashes(text: str) -> set[str]:
    """Hash a file with either line ending, with and without a BOM: a checkout is no edit."""
    return {
        _digest(mark + text.replace("\n", ending))
        for mark in ("", "\ufeff")
        for ending in ("\n", "\r\n")
    }


def manifest_hash(manifest: dict[str, Any]) -> str:
    """Hash a manifest's content, which leaves out the time at which it was built."""
    content = {key: value for key, value in manifest.items() if key != "timestamp"}
    return _digest(_stringify(content))


def _digest(text: str) -> str:
    # JSON.stringify escapes a lone surrogate just as this error handler does.
    return sha256(text.encode(errors="backslashreplace")).hexdigest()


def _stringify(value: Any, indent: str = "") -> str:
    """Do as `JSON.stringify(value, null, 2)` does once the keys are sorted by `localeCompare`."""
    if value and isinstance(value, dict):
        inner = indent + "  "
        members = [
            f"{inner}{_stringify(key)}: {_stringify(value[key], inner)}"
            for key in sorted(value, key=_key_order)
        ]
        return "{\n" + ",\n".join(members) + "\n" + indent + "}"
    if value and isinstance(value, list):
        inner = indent + "  "
        items = [inner + _stringify(item, inner) for item in value]
        return "[\n" + ",\n".join(items) + "\n" + indent + "]"
    if is_number(value):
        return _number(float(value))
    return json.dumps(value, ensure_ascii=False)


def _key_order(key: str) -> tuple[int, Any]:
    # An object lists the keys that could index an array first, however they were inserted.
    if _is_array_index(key):
        return 0, int(key)
    return 1, locale_key(key)


def _is_array_index(key: str) -> bool:
    if not key.isdecimal() or len(key) > _MAX_ARRAY_INDEX_DIGITS:
        return False
    number = int(key)
    return str(number) == key and number <= _MAX_ARRAY_INDEX


def _number(value: float) -> str:
    """Write a number as JavaScript does: with an exponent only below 1e-6 and from 1e21 up."""
    digits = Decimal(repr(value + 0.0)).normalize()  # adding zero drops the sign of -0
    if -7 < digits.adjusted() < 21:
        return f"{digits:f}"
    return f"{digits:e}"
