"""Keeping an answer small enough for an agent to read, and saying what was left out.

A server holds each answer to `MAX_ANSWER_CHARS` with `within_budget`. The project tools promise
that size to every caller, so they cut their own data, with `fit_page` and `cap_lists`.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any, TypeVar, cast

from smrt_diag.codes import Diagnostic, calls, serving
from smrt_diag.errors import DiagError

T = TypeVar("T")
Data = TypeVar("Data", bound=Mapping[str, Any])
Json = dict[str, Any]

MAX_ANSWER_CHARS = 40_000  # where Gemini CLI cuts a tool's answer

# The parts of a project tool's answer.
_DATA_CHARS = MAX_ANSWER_CHARS - 6_000  # the rest is for the diagnostics
_DIAGNOSTIC_CHARS = 4_000
_PAGE_CHARS = MAX_ANSWER_CHARS // 2
_LIST_CAPS = (200, 100, 50, 20, 10, 5, 2, 1)

# An answer that a server has to cut.
_ENVELOPE_CHARS = MAX_ANSWER_CHARS - 1_500  # the rest is for saying what was left out
_CURSOR_CHARS = 1_000  # a shorter page gains a cursor
_SHORT_LIST_CHARS = 8_000
_VALUE_CAPS = (24_000, 12_000, 4_000, 1_000)
_MAX_OMISSIONS_NAMED = 10


def compact_json(value: object) -> str:
    """Return a value as a server sends it."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode(errors="replace").decode()  # a lone surrogate cannot be sent


def _sent_size(value: object) -> int:
    """Return the characters that a value and its comma take in a server's answer."""
    return len(compact_json(value)) + 1


def _printed_size(value: object) -> int:
    """Return the characters of a value as indented JSON, with its comma and line end."""
    return len(json.dumps(value, indent=2, ensure_ascii=False)) + 2


def fit(items: Iterable[T], max_chars: int, size: Callable[[T], int] = _printed_size) -> list[T]:
    """Return the first items that fit together, and always one, so that paging advances."""
    kept: list[T] = []
    used = 0
    for item in items:
        used += size(item)
        if used > max_chars and kept:
            break
        kept.append(item)
    return kept


def fit_page(items: Iterable[T]) -> list[T]:
    """Return the first items that fit a page, leaving room for the rest of the answer."""
    return fit(items, _PAGE_CHARS)


def fit_diagnostics(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Return the first diagnostics, and one that counts the rest if there are too many."""
    kept = fit(diagnostics, _DIAGNOSTIC_CHARS)
    if omitted := len(diagnostics) - len(kept):
        kept.append(calls.DIAGNOSTICS_OMITTED.diagnostic(f"{omitted} more are not shown"))
    return kept


def cap_lists(data: Data, max_chars: int = _DATA_CHARS) -> Data:
    """Return the data with its longest lists, at any depth, shortened until it fits.

    The key `truncated` then counts what each list lost, by the list's path.
    """
    capped: Any = data
    for cap in _LIST_CAPS:
        # The envelope repeats the coverage, and indents all of this further.
        if _printed_size({"coverage": capped.get("coverage"), "data": capped}) <= max_chars:
            break
        omitted: Counter[str] = Counter(data.get("truncated", {}))
        capped = _with_lists_capped(data, cap, "", omitted)
        if omitted:
            capped["truncated"] = dict(omitted)
    return cast(Data, capped)


def _with_lists_capped(value: Any, cap: int, path: str, omitted: Counter[str]) -> Any:
    if isinstance(value, dict):
        return {
            key: _with_lists_capped(part, cap, _path_to(path, key), omitted)
            for key, part in value.items()
        }
    if isinstance(value, list):
        if len(value) > cap:
            omitted[path] += len(value) - cap
        return [_with_lists_capped(entry, cap, f"{path}[]", omitted) for entry in value[:cap]]
    return value


def within_budget(envelope: Json, limit: int | None, ask_again: Callable[[int], Json]) -> Json:
    """Return an envelope of at most `MAX_ANSWER_CHARS`, in place of one that is too long.

    `limit` is the page size that gave it, or None if the tool has no pages. `ask_again` repeats
    the call with a lower one until the page fits; only what that cannot shorten is cut. No paged
    list is cut below the page's limit, so a cursor never passes over an entry. Diagnostics say
    what was done. Raises `DiagError` if nothing can be left out.
    """
    omitted: list[str] = []
    notes: list[Diagnostic] = []
    while limit is not None and limit > 1 and not _fits(envelope):
        limit = min(_entries_that_fit(envelope), limit - 1)
        envelope = ask_again(limit)
        message = f"limit was lowered to {limit}, to fit the page"
        notes = [serving.PAGE_SHORTENED.diagnostic(message)]
        omitted = _cut_long_lists(envelope, limit)
    omitted += _cut_long_lists(envelope, _entries_that_fit(envelope))
    for max_chars in _VALUE_CAPS:
        if not _fits(envelope):
            envelope["data"] = _thinned(envelope["data"], max_chars, "data", omitted)
    if omitted:
        named = ", ".join(omitted[:_MAX_OMISSIONS_NAMED])
        notes.append(serving.ANSWER_CUT.diagnostic(f"left out: {named}"))
    envelope["diagnostics"] += notes
    if len(compact_json(envelope)) > MAX_ANSWER_CHARS:
        message = f"the answer is over {MAX_ANSWER_CHARS} characters"
        raise DiagError(message, serving.ANSWER_TOO_LARGE)
    return envelope


def _fits(envelope: Json) -> bool:
    return _sent_size(envelope) <= _ENVELOPE_CHARS


def _long_lists(value: object, path: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield the lists that are worth cutting and lie in no other list, each with its path."""
    if isinstance(value, list) and _sent_size(value) > _SHORT_LIST_CHARS:
        yield path, value
    elif isinstance(value, dict):
        for key, part in value.items():
            yield from _long_lists(part, _path_to(path, key))


def _entries_that_fit(envelope: Json) -> int:
    """Return how many entries each long list may keep, which is at least one."""
    sizes_by_list = [map(_sent_size, entries) for _, entries in _long_lists(envelope)]
    # Raising the limit by one adds the next entry of every list.
    costs = [sum(sizes) for sizes in zip_longest(*sizes_by_list, fillvalue=0)]
    outside_lists = _sent_size(envelope) - sum(costs)
    room = _ENVELOPE_CHARS - _CURSOR_CHARS - outside_lists
    return max(1, len(fit(costs, room, size=lambda cost: cost)))


def _cut_long_lists(envelope: Json, keep: int) -> list[str]:
    """If the envelope is too long, cut its long lists in place, and say what each one lost."""
    if _fits(envelope):
        return []
    omitted = []
    for path, entries in _long_lists(envelope):
        if len(entries) > keep:
            omitted.append(f"{len(entries) - keep} of {path}")
            del entries[keep:]
    return omitted


def _thinned(value: Any, max_chars: int, path: str, omitted: list[str]) -> Any:
    """Return the value with no list or text over `max_chars`, and add each loss to `omitted`."""
    if _sent_size(value) <= max_chars:
        return value
    if isinstance(value, dict):
        return {
            key: _thinned(part, max_chars, _path_to(path, key), omitted)
            for key, part in value.items()
        }
    if isinstance(value, list):
        kept = fit(value, max_chars, _sent_size)
        if len(kept) < len(value):
            omitted.append(f"{len(value) - len(kept)} of {path}")
        return [_thinned(entry, max_chars, f"{path}[]", omitted) for entry in kept]
    # A long text goes whole, since half of an SQL script could still be run.
    omitted.append(path)
    return "(left out: too long)"


def _path_to(parent: str, key: str) -> str:
    return f"{parent}.{key}" if parent else key
