"""Counting a table's rows by status, which most readers start with."""

from collections.abc import Callable
from typing import NamedTuple

import sqlalchemy as sa

from smrt_diag.rows.listing import Listing
from smrt_diag.rows.reader import Expression, LiveTable, Row, if_known
from smrt_diag.smrt.system_tables.results import StatusSummary


class Census(NamedTuple):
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
        return self.listing.cases(name, limit, *only) if self.listing else (0, [])

    def look_for(
        self, name: str, status: str | None, condition: Callable[[], Expression] | None = None
    ) -> None:
        """Make a problem of the rows that have this status and meet the condition, each if any."""
        if self.listing is None:
            return
        size = self.with_status(status) if status else self.listing.total
        count = size if condition is None or size == 0 else None
        self.listing.look_for(name, status, condition or sa.true, count)


def take_census(table: LiveTable, time: str, *, newest_first: bool = True) -> Census:
    scope = if_known(table.of_tenant)
    if scope is None:
        return Census(None, None)
    by_status = if_known(lambda: table.count_by_status(scope))
    total = table.count(scope) if by_status is None else sum(by_status.values())
    return Census(Listing(table, time, scope, total, newest_first), by_status)
