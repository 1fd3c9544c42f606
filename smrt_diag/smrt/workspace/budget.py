"""Keeping an answer small enough for an agent to read, and saying what was left out."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar, cast

from smrt_diag.codes import Diagnostic
from smrt_diag.codes import project as codes
from smrt_diag.errors import ArgumentError

T = TypeVar("T")
Data = TypeVar("Data", bound=Mapping[str, Any])

ANSWER_CHARS = 44_000  # with the diagnostics, an envelope stays under 50,000
PAGE_CHARS = 25_000
_DIAGNOSTIC_CHARS = 4_000
_LIST_CAPS = (200, 100, 50, 20, 10, 5, 2, 1)


def size(value: object) -> int:
    return len(json.dumps(value, indent=2, ensure_ascii=False))


def fit(items: Iterable[T], max_chars: int, limit: int | None = None) -> list[T]:
    """Take items while they fit the budget, but always the first, so that paging advances."""
    kept: list[T] = []
    for item in islice(items, limit):
        max_chars -= size(item) + 2
        if max_chars < 0 and kept:
            break
        kept.append(item)
    return kept


def page(items: Sequence[T], cursor: str | None, limit: int | None) -> tuple[list[T], str | None]:
    """Return the items from a cursor on, and the cursor of those after them."""
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
        raise ArgumentError("cursor: pass the nextCursor of the previous page")
    start = int(cursor or 0)
    kept = fit(items[start:], PAGE_CHARS, limit)
    end = start + len(kept)
    return kept, str(end) if end < len(items) else None


def bounded(data: Data, max_chars: int = ANSWER_CHARS) -> Data:
    """Shorten the longest lists until the data fits; `truncated` counts what each one lost."""
    result: Any = data
    for cap in _LIST_CAPS:
        # The envelope repeats the coverage, and indents all of this further.
        if size({"coverage": result.get("coverage"), "data": result}) <= max_chars:
            break
        omitted: Counter[str] = Counter(data.get("truncated", {}))
        result = _capped(data, cap, "", omitted)
        if omitted:
            result["truncated"] = dict(omitted)
    return cast(Data, result)


def _capped(value: Any, cap: int, path: str, omitted: Counter[str]) -> Any:
    if isinstance(value, dict):
        return {
            key: _capped(item, cap, f"{path}.{key}".lstrip("."), omitted)
            for key, item in value.items()
        }
    if isinstance(value, list):
        if len(value) > cap:
            omitted[path] += len(value) - cap
        return [_capped(item, cap, f"{path}[]", omitted) for item in value[:cap]]
    return value


def shortened(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Keep the first diagnostics, and say how many more there are."""
    kept = fit(diagnostics, _DIAGNOSTIC_CHARS)
    if omitted := len(diagnostics) - len(kept):
        kept.append(codes.DIAGNOSTICS_OMITTED.diagnostic(f"{omitted} more are not shown"))
    return kept
