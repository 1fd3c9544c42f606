"""s-m-r-t as a migration tool. It records each attempt, and its migrations have no files."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smrt_diag.migrations.progress import Progress, Sample, State, Unapplied
from smrt_diag.migrations.results import MigrationSummary
from smrt_diag.rows.reader import Row, RowReader
from smrt_diag.rows.values import ago, first_line
from smrt_diag.smrt.system_tables.tables import MIGRATIONS
from smrt_diag.tools.paging import Pager

if TYPE_CHECKING:
    from smrt_diag.rows.listing import Listing

_MOST_NAMED = 10
_STATUSES = {
    State.FAILED: "failed",
    State.RUNNING: "running",
    State.PENDING: "pending",
    State.ROLLED_BACK: "rolled_back",
}
_OUTCOMES = {
    State.FAILED: "failed {when}",
    State.RUNNING: "has not finished (recorded {when})",
    State.PENDING: "has not started (recorded {when})",
    State.ROLLED_BACK: "was rolled back {when}",
}


def read_progress(reader: RowReader, root: Path) -> "SmrtProgress | None":
    return SmrtProgress(reader) if reader.has(MIGRATIONS) else None


class SmrtProgress(Progress):
    def __init__(self, reader: RowReader) -> None:
        from smrt_diag.rows.counts import count_statuses

        self._now = reader.now
        self.counts = count_statuses(reader.table(MIGRATIONS), "applied_at")
        for state, status in _STATUSES.items():
            self.counts.look_for(state.value, status)

    @property
    def applied(self) -> int | None:
        return self.counts.with_status("completed")

    def unapplied(self, state: State) -> Sample:
        total, rows = self.counts.cases(state.value, _MOST_NAMED)
        return Sample(total, [self._migration(row, state) for row in rows])

    def status(self, pager: Pager, only_status: str | None) -> dict[str, Any]:
        from smrt_diag.rows.listing import page_of

        summary: MigrationSummary = {
            **self.counts.summary(),
            "completed": self.applied,
            "running": self.counts.with_status("running"),
            "failed": self.counts.with_status("failed"),
            "rolledBack": self.counts.with_status("rolled_back"),
        }
        answer: dict[str, Any] = {"summary": summary}
        for name, listing in self._lists().items():
            answer[name] = page_of(pager, name, listing, only_status)
        return answer

    def _lists(self) -> dict[str, "Listing"]:
        from smrt_diag.rows.live_table import unless

        listing = self.counts.listing
        if listing is None or not self.counts.by_status:
            return {}
        completed = listing.table.has_status("completed")
        failed = listing.table.has_status("failed")
        return {
            "latest": replace(listing, scope=completed),
            "failed": replace(listing, scope=failed),
            "unfinished": replace(listing, scope=unless(completed | failed)),
        }

    def _migration(self, row: Row, state: State) -> Unapplied:
        name = row["name"] or row["id"]
        when = ago(row["rolledBackAt"] or row["appliedAt"], self._now)
        story = f"migration {name} {_OUTCOMES[state].format(when=when)}"
        if row["errorMessage"]:
            story += f": {first_line(row['errorMessage'])}"
        clues = " ".join(row[key] or "" for key in ("name", "errorMessage", "sourceFile"))
        return Unapplied(name, state, story, "Run `smrt db:migrate` again", row, clues=clues)
