"""Lists with the troubled rows first, and the cursor that pages all of an answer's lists."""

import base64
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Annotated, Any, NamedTuple, TypeVar

import sqlalchemy as sa
from pydantic import Field, TypeAdapter

from smrt_diag.errors import ArgumentError
from smrt_diag.rows.reader import AbsentError, Expression, LiveTable, Row, number, unless
from smrt_diag.rows.values import iso_time

T = TypeVar("T")

_LAST = 10**17  # the sort key of a row without a time, and the bound of all others
_SORTED_WHOLE = 2000  # a group of up to this many rows is sorted without an index's help


class Problem(NamedTuple):
    """Rows that have one thing wrong with them: those with this status, if any, and condition."""

    name: str
    status: str | None
    condition: Expression
    size: int

    def admits(self, status: str | None) -> bool:
        return self.status is None or status in (None, self.status)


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
        status: str | None,
        condition: Callable[[], Expression],
        count: int | None = None,
    ) -> None:
        """Add the next worst problem, or why it cannot be told. Give its count if it is known."""
        try:
            has_status, found = self.table.has_status(status), condition()
        except AbsentError as absent:
            self.unknown[name] = str(absent)
            return
        if count is None:
            count = self.table.count(self.scope, has_status, found)
        self.problems[name] = Problem(name, status, found, count)

    def cases(self, name: str, limit: int, *only: Expression) -> tuple[int, list[Row]]:
        """Count and sample the rows whose worst problem this is."""
        problem = self.problems.get(name)
        if problem is None or not problem.size:
            return 0, []
        if further := [*map(unless, self._worse_than(problem)), *only]:
            condition = sa.and_(problem.condition, *further)
            size = self.table.count(self.scope, self.table.has_status(problem.status), condition)
            problem = problem._replace(condition=condition, size=size)
        return problem.size, [row for _, row in self._fetch(problem, Position(), limit)]

    def page(
        self, start: Position, limit: int, status: str | None
    ) -> tuple[list[Row], Position | None]:
        """Return rows from `start` on, and where the next page starts if there is one."""
        troubled = max((problem.size for problem in self.problems.values()), default=0)
        groups = [*self.problems.values(), Problem("", None, sa.true(), self.total - troubled)]
        found: list[tuple[int, float, Row]] = []
        for place, group in list(enumerate(groups))[start.group :]:
            if len(found) > limit or not group.admits(status):
                continue
            wanted = group._replace(status=group.status or status)
            condition = sa.and_(group.condition, *map(unless, self._worse_than(wanted)))
            wanted = wanted._replace(condition=condition)
            begin = start if place == start.group else Position(place)
            for key, row in self._fetch(wanted, begin, limit + 1 - len(found)):
                found.append((place, key, row | {"problem": group.name or None}))
        rows = [row for _, _, row in found[:limit]]
        if len(found) <= limit:
            return rows, None
        place, key, _ = found[limit]
        skip = sum(entry[:2] == (place, key) for entry in found[:limit])
        return rows, Position(place, key, skip + (start.skip if start[:2] == (place, key) else 0))

    def _worse_than(self, group: Problem) -> list[Expression]:
        """The conditions for the worse problems that a row of this group could have too."""
        worse = takewhile(lambda problem: problem.name != group.name, self.problems.values())
        return [
            self.table.has_status(problem.status) & problem.condition
            for problem in worse
            if problem.size and problem.admits(group.status)
        ]

    def _sort_key(self) -> Expression:
        if not self.table.has(self.time):
            return number(_LAST)
        instant = self.table.instant(self.time)
        return sa.func.coalesce(-instant if self.newest_first else instant, number(_LAST))

    def _fetch(self, group: Problem, start: Position, limit: int) -> list[tuple[float, Row]]:
        if not group.size:
            return []
        table, key = self.table, self._sort_key()
        rest = sa.and_(self.scope, group.condition)
        if start.key is not None and start.key > -_LAST:
            rest &= key >= start.key
        where = sa.and_(table.has_status(group.status), rest)
        is_large = group.size > _SORTED_WHOLE and self.newest_first and table.has(self.time)
        if is_large and (ranges := self._recent(group.status, rest, start.skip + limit)):
            where = sa.or_(*(where & part for part in ranges))
        columns = [*table.reported_columns(), key]
        ties = [table.text("id")] if table.has("id") else []
        select = table.select(*columns).where(where).order_by(number(len(columns)), *ties)
        fetched = table.reader.fetch(select.limit(limit).offset(start.skip))
        return [(max(-_LAST, min(float(row[-1]), _LAST)), table.as_row(row)) for row in fetched]

    def _recent(self, status: str | None, where: Expression, wanted: int) -> list[Expression]:
        """Spare sorting a large group: an index gives enough rows, and none older can matter."""
        table, stored = self.table, self.table.raw(self.time)
        sample = table.select(table.instant(self.time)).where(where, stored.is_not(None))
        if status:
            # Given `=`, PostgreSQL walks the index on time alone, past newer rows of any status.
            column = table.text("status")
            sample = sample.where(column.between(status, status)).order_by(column.desc())
        rows = table.reader.fetch(sample.order_by(stored.desc()).limit(wanted))
        instants = [instant for (instant,) in rows if iso_time(instant)]
        return table.since(self.time, min(instants)) if len(instants) == wanted else []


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
