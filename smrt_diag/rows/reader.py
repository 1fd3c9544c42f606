"""Finding the tables of one call, and collecting what its answer must say about them."""

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from smrt_diag.codes import Diagnostic, readers
from smrt_diag.dialect import Session, StoredTable
from smrt_diag.errors import ReadError
from smrt_diag.rows.results import TableBehind
from smrt_diag.rows.spec import TableSpec
from smrt_diag.rows.values import SECOND

if TYPE_CHECKING:
    from smrt_diag.rows.live_table import LiveTable

T = TypeVar("T")
Row = dict[str, Any]


class Tenant(NamedTuple):
    id: str
    pinned: bool = False  # the caller may learn nothing about other tenants


class AbsentError(Exception):
    """A table or column is missing or not granted, so what depends on it is unknown."""


class MissingTableError(AbsentError):
    pass


def if_known(figure: Callable[[], T]) -> T | None:
    """Work a figure out, or return None if a table or column that it needs is absent."""
    try:
        return figure()
    except AbsentError:
        return None


class RowReader:
    """One call's view of the database's tables."""

    def __init__(self, session: Session, tenant: Tenant | None = None) -> None:
        self.session = session
        self.tenant = tenant
        self.now = time.time() * SECOND
        self.diagnostics: list[Diagnostic] = []
        self.schema_behind: list[TableBehind] = []
        self._stored: dict[str, StoredTable | None] = {}
        self._tables: dict[TableSpec, LiveTable] = {}

    @property
    def pinned(self) -> bool:
        return self.tenant is not None and self.tenant.pinned

    def look_up(self, names: Iterable[str]) -> None:
        """Find several tables with one query, which spares `find` a query for each."""
        new_names = [name for name in dict.fromkeys(names) if name not in self._stored]
        if new_names:
            found = self.session.find_tables(new_names)
            self._stored |= {name: found.get(name) for name in new_names}

    def find(self, name: str) -> StoredTable | None:
        """Return the table that the app reaches under a bare name, if there is one."""
        self.look_up([name])
        return self._stored[name]

    def has(self, spec: TableSpec) -> bool:
        return self.find(spec.name) is not None

    def lacks(self, spec: TableSpec, column: str) -> bool:
        """Say whether a table is without a column. One that is merely not granted is there."""
        stored = self.find(spec.name)
        return stored is None or column not in stored.columns

    def table(self, spec: TableSpec) -> "LiveTable":
        """Return a table to select from, and note which of its reported columns are out of reach.

        Raises `MissingTableError` if it does not exist, and `ReadError` if nothing is granted.
        """
        stored = self.find(spec.name)
        if stored is None:
            raise MissingTableError(f"{spec.name} does not exist")
        if spec not in self._tables:
            from smrt_diag.rows.live_table import LiveTable

            self._tables[spec] = LiveTable(self, spec, stored)
            self._note_absent_columns(spec, stored)
        return self._tables[spec]

    def secondary(self, name: str, read: Callable[[], T]) -> T | None:
        """Read from a table that the rest of the answer can do without; None if that fails."""
        try:
            return if_known(read)
        except ReadError as error:
            if error.reason == "connection-lost":
                raise
            self.note(readers.unavailable(name, error.reason, str(error)))
            return None

    def note(self, diagnostic: Diagnostic) -> None:
        if diagnostic not in self.diagnostics:
            self.diagnostics.append(diagnostic)

    def _note_absent_columns(self, spec: TableSpec, stored: StoredTable) -> None:
        if missing := [name for name in spec.reported if name not in stored.columns]:
            self.schema_behind.append({"tableName": spec.name, "missingColumns": missing})
            message = (
                f"{spec.name} lacks {', '.join(missing)}, so what depends on that is null; "
                f"{spec.upgrade}"
            )
            self.note(readers.SCHEMA_BEHIND.diagnostic(message))
        if denied := [name for name in spec.reported if name in stored.denied]:
            message = (
                f"this role may not select {', '.join(denied)} of {spec.name}, "
                "so what depends on that is null"
            )
            self.note(readers.COLUMNS_NOT_GRANTED.diagnostic(message))
