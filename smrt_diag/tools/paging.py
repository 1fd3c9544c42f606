"""Cutting an answer's lists into pages.

`Pager` gives one opaque cursor for all the lists of an answer. `page_after_name` is for the
tools whose cursor is, by s-m-r-t's contract, the name of the last entry shown.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, TypeVar

from smrt_diag.errors import ArgumentError

T = TypeVar("T")

MAX_SORT_KEY = 10**17
_MAX_COUNT = 2**31 - 1  # a count from a cursor may become an OFFSET


class Position(NamedTuple):
    """Where a list goes on.

    A list in memory needs only `skip`. Rows of a table come in groups, each sorted by a number,
    and go on at `key`, past `skip` rows that share it. Newer rows then do not move the position.
    """

    group: int = 0
    key: float | None = None
    skip: int = 0


class Pager:
    """Pages the lists of one answer. A list that has ended is empty on later pages.

    `limit` is the most entries of each list, or None for all. `lists` names every list that the
    tool may page, so that another tool's cursor is refused with `ArgumentError`. So is a cursor
    that was given under another `fingerprint`, a short text that changes when the lists do.
    """

    def __init__(
        self, limit: int | None, cursor: str | None, lists: Collection[str], fingerprint: str = ""
    ) -> None:
        self._limit = _MAX_COUNT if limit is None else limit
        self._fingerprint = fingerprint
        self._starts = _decode(cursor, lists, fingerprint) if cursor else None
        self._next_starts: dict[str, Position] = {}

    def read(
        self, name: str, fetch: Callable[[Position, int], tuple[list[T], Position | None]]
    ) -> list[T]:
        """Return this page of a list that is not in memory.

        `fetch` takes a position and a limit. It returns the entries from there on, and the
        position of the next one, or None if there is none.
        """
        start = Position() if self._starts is None else self._starts.get(name)
        if start is None:
            return []
        entries, next_start = fetch(start, self._limit)
        if next_start is not None:
            self._next_starts[name] = next_start
        return entries

    def items(
        self, name: str, items: Sequence[T], shorten: Callable[[Sequence[T]], list[T]] = list
    ) -> list[T]:
        """Return this page of a list. `shorten` may leave entries at its end to the next page."""

        def fetch(start: Position, limit: int) -> tuple[list[T], Position | None]:
            entries = shorten(items[start.skip : start.skip + limit])
            end = start.skip + len(entries)
            return entries, Position(skip=end) if end < len(items) else None

        return self.read(name, fetch)

    @property
    def next_cursor(self) -> str | None:
        """The cursor of the next page, or None if no list that was read goes on."""
        return _encode(self._next_starts, self._fingerprint) if self._next_starts else None

    def footer(self) -> dict[str, Any]:
        """Return the keys that tell a caller about the next page. Read every list first."""
        return {
            "truncated": bool(self._next_starts),
            "truncatedLists": list(self._next_starts),
            "nextCursor": self.next_cursor,
        }


class NamePage(NamedTuple):
    """A page of names. `next_cursor` is the last of them, if `remaining` more come after it."""

    names: list[str]
    remaining: int
    next_cursor: str | None


def page_after_name(
    names: Collection[str],
    cursor: str | None,
    limit: int | None,
    sort_key: Callable[[str], Any] = str,
    shorten: Callable[[Sequence[str]], list[str]] = list,
) -> NamePage:
    """Sort distinct names, and return those strictly after `cursor`, which need not be among them.

    `shorten` may leave names at the page's end to the next page.
    """
    following = sorted(names, key=sort_key)
    if cursor:
        cursor_key = sort_key(cursor)
        following = [name for name in following if sort_key(name) > cursor_key]
    page = shorten(following[:limit])
    remaining = len(following) - len(page)
    return NamePage(page, remaining, page[-1] if remaining else None)


def _encode(starts: dict[str, Position], fingerprint: str) -> str:
    import base64
    import json

    text = json.dumps([fingerprint, starts], separators=(",", ":"))
    return base64.urlsafe_b64encode(text.encode()).decode()


def _decode(cursor: str, lists: Collection[str], fingerprint: str) -> dict[str, Position]:
    import base64
    import json

    try:
        given_under, encoded = json.loads(base64.urlsafe_b64decode(cursor))
        starts = {name: Position(*parts) for name, parts in encoded.items()}
    except (ValueError, TypeError, AttributeError, RecursionError):
        given_under, starts = None, {}
    if not starts or not starts.keys() <= set(lists) or not all(map(_is_valid, starts.values())):
        raise ArgumentError("cursor: not a nextCursor that this tool gave")
    if given_under != fingerprint:
        raise ArgumentError(
            "cursor: the answer has changed since that page; start again without it"
        )
    return starts


def _is_valid(position: Position) -> bool:
    """Check a position that a caller sent, before its numbers reach a query."""
    key = position.key
    is_sort_key = key is None or (type(key) in (int, float) and abs(key) <= MAX_SORT_KEY)
    return is_sort_key and _is_count(position.group) and _is_count(position.skip)


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value <= _MAX_COUNT
