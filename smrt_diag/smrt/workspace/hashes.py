"""The hashes that s-m-r-t records in smrt-knowledge.json, computed the way JavaScript does."""

import json
from decimal import Decimal
from hashlib import sha256
from typing import Any

from smrt_diag.smrt.manifests.naming import locale_key

_MAX_ARRAY_INDEX = 2**32 - 2


def text_hashes(text: str) -> set[str]:
    """Hash a file with either line ending, with and without a BOM: a checkout is no edit."""
    return {
        _digest(mark + text.replace("\n", ending))
        for mark in ("", "\ufeff")
        for ending in ("\n", "\r\n")
    }


def manifest_hash(manifest: dict[str, Any]) -> str:
    return _digest(_stringify({k: v for k, v in manifest.items() if k != "timestamp"}, "\n"))


def _digest(text: str) -> str:
    # JSON.stringify escapes a lone surrogate just as this error handler does.
    return sha256(text.encode(errors="backslashreplace")).hexdigest()


def _stringify(value: Any, newline: str) -> str:
    """Do as `JSON.stringify(value, null, 2)` does once the keys are sorted by `localeCompare`."""
    inner = newline + "  "
    if value and isinstance(value, dict):
        members = (
            f"{_stringify(key, inner)}: {_stringify(value[key], inner)}"
            for key in sorted(value, key=_key_order)
        )
        return "{" + inner + f",{inner}".join(members) + newline + "}"
    if value and isinstance(value, list):
        items = (_stringify(item, inner) for item in value)
        return "[" + inner + f",{inner}".join(items) + newline + "]"
    if type(value) in (int, float):
        return _number(float(value))
    return json.dumps(value, ensure_ascii=False)


def _key_order(key: str) -> tuple[int, Any]:
    # An object lists the keys that could index an array first, however they were inserted.
    if key.isdecimal() and len(key) <= 10 and str(int(key)) == key and int(key) <= _MAX_ARRAY_INDEX:
        return 0, int(key)
    return 1, locale_key(key)


def _number(value: float) -> str:
    digits = Decimal(repr(value + 0.0)).normalize()  # adding zero drops the sign of -0
    return f"{digits:f}" if -7 < digits.adjusted() < 21 else f"{digits:e}"
