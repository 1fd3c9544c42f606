"""Counting a table's rows by status, which most readers start with."""

from typing import NamedTuple

from smrt_diag.health.listing import Listing
from smrt_diag.health.reader import LiveTable, if_known
from smrt_diag.health.results import StatusSummary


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

    def look_for_status(self, name: str, status: str) -> None:
        """Make a problem of every row that has this status."""
        if listing := self.listing:
            count = self.with_status(status)
            listing.look_for(name, lambda: listing.table.has_status(status), status, count)


def take_census(table: LiveTable, time: str, *, newest_first: bool = True) -> Census:
    scope = if_known(table.of_tenant)
    if scope is None:
        return Census(None, None)
    by_status = if_known(lambda: table.count_by_status(scope))
    total = table.count(scope) if by_status is None else sum(by_status.values())
    return Census(Listing(table, time, scope, total, newest_first), by_status)
