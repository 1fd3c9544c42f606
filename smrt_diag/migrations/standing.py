"""How a database stands against a tool's migrations."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from smrt_diag.codes import Diagnostic
from smrt_diag.codes.migrations import MIGRATION_FILES_NOT_FOUND
from smrt_diag.errors import ReadError
from smrt_diag.migrations.folder import Folder, Migration

if TYPE_CHECKING:
    from smrt_diag.migrations.results import HistoryStatus


class UnreadableHistoryError(ReadError):
    """A history table is there, but cannot be read. The message says why, and what to grant."""

    def __init__(self, tool: str, table: str, error: ReadError, grant: str | None) -> None:
        remedy = f"; to let this login read it, run: {grant}" if grant else ""
        super().__init__(
            f"{tool}'s history in {table} cannot be read: {error}{remedy}", error.reason
        )
        self.tool, self.table, self.grant = tool, table, grant


class Standing(NamedTuple):
    """A history table held against the files. No name is in two of the lists but `ahead`."""

    tool: str
    table: str | None
    applied: int | None  # None if it cannot be told
    pending: Sequence[str] | None  # None without the files
    failed: Sequence[str] = ()
    edited: Sequence[str] = ()
    unknown: Sequence[str] = ()  # recorded, but without a file
    skipped: Sequence[str] = ()  # not applied, and the tool will never run them
    ahead: Sequence[str] = ()  # those of `unknown` that no squash explains
    errors: Mapping[str, str] = MappingProxyType({})  # scrubbed, for some of `failed`
    folder: Folder | None = None  # as this tool reads it
    ran: Sequence[Migration] = ()  # what made the database, in order
    to_run: Sequence[Migration] = ()  # what the next run does, in order; failed ones too
    # Repeatables and callbacks of which the database has run an earlier text, now lost.
    rewritten: Sequence[Migration] = ()

    @property
    def is_up_to_date(self) -> bool | None:
        if self.pending or self.failed or self.edited or self.skipped or self.ahead:
            return False
        return None if self.pending is None else True

    def without_files(self) -> Diagnostic:
        """Return what to say when `pending` cannot be told."""
        message = f"{self.table} exists, but not all of {self.tool}'s migrations were found"
        return MIGRATION_FILES_NOT_FOUND.diagnostic(f"{message}; pass their folder as --schema")

    def as_json(self) -> "HistoryStatus":
        return {
            "tool": self.tool,
            "table": self.table,
            "applied": self.applied,
            "pending": None if self.pending is None else list(self.pending),
            "failed": list(self.failed),
            "edited": list(self.edited),
            "unknown": list(self.unknown),
            "skipped": list(self.skipped),
            "upToDate": self.is_up_to_date,
        }
