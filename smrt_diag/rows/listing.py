"""Listing a table's rows a page at a time, with the troubled ones first."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

import sqlalchemy as sa

from smrt_diag.rows.live_table import Expression, LiveTable, number, unless
from smrt_diag.rows.reader import AbsentError, Row
from smrt_diag.rows.values import iso_time
from smrt_diag.tools.paging import MAX_SORT_KEY, Pager, Position

_SORTED_WHOLE = 2000  # a group of up to this many rows is sorted without an index's help


class Problem(NamedTuple):
    """Rows that have one thing wrong with them: those with this status, if any, and condition."""

    name: str
    status: str | None
    condition: Expression
    size: int

    def admits(self, status: str | None) -> bool:
        """Say whether a row with this status can have the problem. None stands for any status."""
        return self.status is None or status in (None, self.status)


class _Entry(NamedTuple):
    """A row, with its place in the order."""

    group: int
    key: float
    row: Row


@dataclass
class Listing:
    """A table's rows: each problem's in turn and then the rest, by time and then by id."""

    table: LiveTable
    time: str  # the column that orders the rows
    scope: Expression  # the condition for the rows that are listed at all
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
        untroubled = Problem("", None, sa.true(), self.total - troubled)  # at most this many
        entries: list[_Entry] = []
        for place, group in enumerate([*self.problems.values(), untroubled]):
            wanted = limit + 1 - len(entries)  # one more tells whether the list goes on
            if place < start.group or not wanted or not group.admits(status):
                continue
            narrowed = self._without_worse(group._replace(status=group.status or status))
            begin = start if place == start.group else Position(place)
            for key, row in self._fetch(narrowed, begin, wanted):
                entries.append(_Entry(place, key, row | {"problem": group.name or None}))
        rows = [entry.row for entry in entries[:limit]]
        if len(entries) <= limit:
            return rows, None
        return rows, _position_of_last(entries, start)

    def _without_worse(self, group: Problem) -> Problem:
        """Narrow a group to the rows that no earlier group lists."""
        condition = sa.and_(group.condition, *map(unless, self._worse_than(group)))
        return group._replace(condition=condition)

    def _worse_than(self, group: Problem) -> list[Expression]:
        """The conditions for the worse problems that a row of this group could have too."""
        worse = takewhile(lambda problem: problem.name != group.name, self.problems.values())
        return [
            self.table.has_status(problem.status) & problem.condition
            for problem in worse
            if problem.size and problem.admits(group.status)
        ]

    def _sort_key(self) -> Expression:
        """A number that grows along the list. Rows without a time come last."""
        if not self.table.has(self.time):
            return number(MAX_SORT_KEY)
        instant = self.table.instant(self.time)
        return sa.func.coalesce(-instant if self.newest_first else instant, number(MAX_SORT_KEY))

    def _fetch(self, group: Problem, start: Position, limit: int) -> list[tuple[float, Row]]:
        """Return a group's rows from `start` on, each with its sort key."""
        if not group.size:
            return []
        table, key = self.table, self._sort_key()
        rest = sa.and_(self.scope, group.condition)
        if start.key is not None and start.key > -MAX_SORT_KEY:
            rest &= key >= start.key
        where = sa.and_(table.has_status(group.status), rest)
        is_large = group.size > _SORTED_WHOLE and self.newest_first and table.has(self.time)
        if is_large and (ranges := self._recent(group.status, rest, start.skip + limit)):
            where = sa.or_(*(where & part for part in ranges))
        columns = [*table.reported_columns(), key]
        ties = [table.text("id")] if table.has("id") else []
        select = table.select(*columns).where(where).order_by(number(len(columns)), *ties)
        fetched = table.fetch(select.limit(limit).offset(start.skip))
        return [(_bounded(row[-1]), table.as_row(row)) for row in fetched]

    def _recent(self, status: str | None, where: Expression, wanted: int) -> list[Expression]:
        """Return index ranges that hold the newest `wanted` rows, so that only those are sorted.

        Any `wanted` rows give a bound, since no row older than all of them can be among the newest.
        """
        table, stored = self.table, self.table.raw(self.time)
        sample = table.select(table.instant(self.time)).where(where, stored.is_not(None))
        if status:
            # Given `=`, PostgreSQL walks the index on time alone, past newer rows of any status.
            column = table.text("status")
            sample = sample.where(column.between(status, status)).order_by(column.desc())
        rows = table.fetch(sample.order_by(stored.desc()).limit(wanted))
        instants = [instant for (instant,) in rows if iso_time(instant)]
        return table.since(self.time, min(instants)) if len(instants) == wanted else []


def _position_of_last(entries: list[_Entry], start: Position) -> Position:
    """Return the position of the last entry, given that of the first."""
    *earlier, last = entries
    ties = sum((entry.group, entry.key) == (last.group, last.key) for entry in earlier)
    if (start.group, start.key) == (last.group, last.key):
        ties += start.skip  # earlier pages held some of them
    return Position(last.group, last.key, ties)


def _bounded(key: float) -> float:
    return max(-MAX_SORT_KEY, min(float(key), MAX_SORT_KEY))


def page_of(
    pager: Pager, name: str, listing: Listing | None, status: str | None = None
) -> list[Any]:
    """Return this page of a listing's rows, or none if they cannot be told by status."""
    if listing is None or (status and not listing.table.has("status")):
        return []
    return pager.read(name, lambda start, limit: listing.page(start, limit, status))
