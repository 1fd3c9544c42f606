"""Lists with the troubled rows first, and the cursor that pages all of an answer's lists."""

import base64
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, TypeVar

import sqlalchemy as sa
from pydantic import Field, TypeAdapter

from smrt_diag.errors import ArgumentError
from smrt_diag.health.reader import AbsentError, Expression, LiveTable, Row, number, unless

T = TypeVar("T")

_LAST = 10**17  # the sort key of a row without a time, and the bound of all others
_SORTED_WHOLE = 2000  # a group of up to this many rows is sorted without an index's help


class Problem(NamedTuple):
    """Rows that have one thing wrong with them."""

    name: str
    condition: Expression
    size: int
    status: str | None = None  # the one that all of them have


class Position(NamedTuple):
    """Where a list goes on: past `skip` rows that share a sort key. Newer rows do not move it."""

    group: Annotated[int, Field(ge=0)] = 0
    key: Annotated[float, Field(ge=-_LAST, le=_LAST)] | None = None
    skip: Annotated[int, Field(ge=0, lt=2**31)] = 0


@dataclass
class Listing:
    """A table's rows: each problem's in turn and then the rest, by time and then by id."""

    table: LiveTable
    time: str
    scope: Expression
    total: int
    newest_first: bool = True
    problems: dict[str, Problem] = field(default_factory=dict)
    unknown: dict[str, str] = field(default_factory=dict)  # why a problem was not looked for

    def look_for(
        self,
        name: str,
        condition: Callable[[], Expression],
        status: str | None = None,
        count: int | None = None,
    ) -> int | None:
        """Add the next worst problem and return its count, or None if it cannot be told."""
        try:
            found = condition()
        except AbsentError as absent:
            self.unknown[name] = str(absent)
            return None
        if count is None:
            count = self.table.count(self.scope, found)
        self.problems[name] = Problem(name, found, count, status)
        return count

    def cases(self, name: str, limit: int) -> tuple[int, list[Row]]:
        """Count and sample the rows whose worst problem this is."""
        problem = self.problems.get(name)
        if problem is None or not problem.size:
            return 0, []
        conditions = [problem.condition, *self._not_worse(list(self.problems).index(name))]
        count = self.table.count(self.scope, *conditions) if conditions[1:] else problem.size
        return count, [row for _, row in self._fetch(conditions, count, Position(), limit)]

    def page(
        self, start: Position, limit: int, status: str | None
    ) -> tuple[list[Row], Position | None]:
        """Return rows from `start` on, and where the next page starts if there is one."""
        wanted = [self.table.has_status(status)] if status else []
        groups = [*self.problems.values(), Problem("", sa.true(), self.total)]
        found: list[tuple[int, float, Row]] = []
        for place, group in list(enumerate(groups))[start.group :]:
            if len(found) > limit or (status and group.status not in (None, status)):
                continue
            conditions = [group.condition, *wanted, *self._not_worse(place)]
            begin = start if place == start.group else Position(place)
            for key, row in self._fetch(conditions, group.size, begin, limit + 1 - len(found)):
                found.append((place, key, row | {"problem": group.name or None}))
        rows = [row for _, _, row in found[:limit]]
        if len(found) <= limit:
            return rows, None
        place, key, _ = found[limit]
        skip = sum(entry[:2] == (place, key) for entry in found[:limit])
        return rows, Position(place, key, skip + (start.skip if start[:2] == (place, key) else 0))

    def _not_worse(self, place: int) -> list[Expression]:
        worse = list(self.problems.values())[:place]
        return [unless(problem.condition) for problem in worse if problem.size]

    def _sort_key(self) -> Expression:
        if not self.table.has(self.time):
            return number(_LAST)
        instant = self.table.instant(self.time)
        return sa.func.coalesce(-instant if self.newest_first else instant, number(_LAST))

    def _fetch(
        self, conditions: list[Expression], count: int, start: Position, limit: int
    ) -> list[tuple[float, Row]]:
        if not count:
            return []
        table, key = self.table, self._sort_key()
        where = sa.and_(self.scope, *conditions)
        if start.key is not None and start.key > -_LAST:
            where &= key >= start.key
        if count > _SORTED_WHOLE and self.newest_first and table.has(self.time):
            where = self._narrowed(where, start.skip + limit)
        columns = [*table.reported_columns(), key]
        ties = [table.text("id")] if table.has("id") else []
        select = table.select(*columns).where(where).order_by(number(len(columns)), *ties)
        fetched = table.reader.fetch(select.limit(limit).offset(start.skip))
        return [(max(-_LAST, min(float(row[-1]), _LAST)), table.as_row(row)) for row in fetched]

    def _narrowed(self, where: Expression, wanted: int) -> Expression:
        """Spare sorting a large group: an index gives enough rows, and none older can matter."""
        table, stored = self.table, self.table.raw(self.time)
        sample = table.select(table.instant(self.time)).where(where, stored.is_not(None))
        rows = table.reader.fetch(sample.order_by(stored.desc()).limit(wanted))
        instants = [instant for (instant,) in rows if instant is not None]
        with suppress(OverflowError):  # infinity
            if len(instants) == wanted and (ranges := table.since(self.time, min(instants))):
                return sa.or_(*(where & part for part in ranges))
        return where


class Pager:
    """Pages the lists of one answer. A list that has ended is empty on later pages."""

    _positions = TypeAdapter(dict[str, Position])

    def __init__(self, limit: int, cursor: str | None, lists: Collection[str]) -> None:
        self.limit = limit
        self._lists = set(lists)
        self._starts = self._decode(cursor) if cursor else None
        self._next: dict[str, Position] = {}

    def rows(self, name: str, listing: Listing | None, status: str | None = None) -> list[Any]:
        if listing is None or (start := self._start(name)) is None:
            return []
        if status and not listing.table.has("status"):
            return []
        rows, following = listing.page(start, self.limit, status)
        if following:
            self._next[name] = following
        return rows

    def items(self, name: str, items: Sequence[T]) -> list[T]:
        if (start := self._start(name)) is None:
            return []
        end = start.skip + self.limit
        if end < len(items):
            self._next[name] = Position(skip=end)
        return list(items[start.skip : end])

    def footer(self) -> dict[str, Any]:
        encoded = base64.urlsafe_b64encode(self._positions.dump_json(self._next)).decode()
        return {
            "truncated": bool(self._next),
            "truncatedLists": list(self._next),
            "nextCursor": encoded if self._next else None,
        }

    def _start(self, name: str) -> Position | None:
        return Position() if self._starts is None else self._starts.get(name)

    def _decode(self, cursor: str) -> dict[str, Position]:
        with suppress(ValueError):
            positions = self._positions.validate_json(base64.urlsafe_b64decode(cursor))
            if positions and positions.keys() <= self._lists:
                return positions
        raise ArgumentError("cursor: not a nextCursor that this tool gave")
