"""Counting a table's rows by status, which most readers start with."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import sqlalchemy as sa

from smrt_diag.model import Unchecked
from smrt_diag.rows.listing import Listing
from smrt_diag.rows.live_table import Expression, LiveTable
from smrt_diag.rows.reader import Row, if_known
from smrt_diag.rows.results import StatusSummary
from smrt_diag.text.wording import count, listed

_STATUSES_SHOWN = 3


class StatusCounts(NamedTuple):
    """A table's rows in numbers. A figure that cannot be worked out is None."""

    listing: Listing | None  # None if the rows cannot be narrowed to the tenant
    by_status: dict[str, int] | None

    def summary(self) -> StatusSummary:
        return {"total": self.listing.total if self.listing else None, "byStatus": self.by_status}

    def with_status(self, status: str) -> int | None:
        return None if self.by_status is None else self.by_status.get(status, 0)

    def with_problem(self, name: str) -> int | None:
        problem = self.listing.problems.get(name) if self.listing else None
        return problem.size if problem else None

    def cases(self, name: str, limit: int, *only: Expression) -> tuple[int, list[Row]]:
        """Count and sample the rows whose worst problem this is."""
        return self.listing.cases(name, limit, *only) if self.listing else (0, [])

    def look_for(
        self, name: str, status: str | None, condition: Callable[[], Expression] | None = None
    ) -> None:
        """Make a problem of the rows that have this status and meet the condition, each if any."""
        if self.listing is None:
            return
        size = self.with_status(status) if status else self.listing.total
        known_size = size if condition is None or size == 0 else None
        self.listing.look_for(name, status, condition or sa.true, known_size)

    def gaps(self) -> Iterator[Unchecked]:
        """Yield the problems that could not be looked for, and rows whose status says nothing."""
        if self.listing is None:
            return
        for problem, reason in self.listing.unknown.items():
            yield Unchecked(problem, reason)
        spec = self.listing.table.spec
        by_status = self.by_status or {}
        if strange := [status for status in by_status if status not in spec.statuses]:
            rows = sum(by_status[status] for status in strange)
            names = listed([f'"{status}"' for status in strange], _STATUSES_SHOWN)
            yield Unchecked(count(rows, "row"), f"{spec.writer} never writes the status {names}")


def count_statuses(table: LiveTable, time: str, *, newest_first: bool = True) -> StatusCounts:
    """Count the rows that the call is about, which will be listed by the column `time`."""
    scope = if_known(table.of_tenant)
    if scope is None:
        return StatusCounts(None, None)
    by_status = if_known(lambda: table.count_by_status(scope))
    total = table.count(scope) if by_status is None else sum(by_status.values())
    return StatusCounts(Listing(table, time, scope, total, newest_first), by_status)
