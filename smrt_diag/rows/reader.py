"""Selecting from system tables that may be old, partly granted, or scoped to one tenant."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect

from smrt_diag.codes import Diagnostic, readers
from smrt_diag.dialect import Session, StoredTable
from smrt_diag.errors import ReadError
from smrt_diag.redact import scrub
from smrt_diag.rows import values
from smrt_diag.smrt.system_tables.results import TableBehind
from smrt_diag.smrt.system_tables.tables import SYSTEM_TABLES, Field, TableSpec

T = TypeVar("T")
Expression = sa.ColumnElement[Any]
Row = dict[str, Any]

NO_STATUS = "unknown"
_MOST_PARAMETERS = 5000
_TEXT_TYPE = re.compile(r"(text|varchar|character varying)(\(\d+\))?", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class Tenant(NamedTuple):
    id: str
    pinned: bool = False  # the caller may learn nothing about other tenants


class AbsentError(Exception):
    """A table or column is missing or not granted, so what depends on it is unknown."""


class MissingTableError(AbsentError):
    pass


def if_known(figure: Callable[[], T]) -> T | None:
    try:
        return figure()
    except AbsentError:
        return None


def unless(condition: Expression) -> Expression:
    """Negate a condition so that NULL counts as false."""
    return sa.Grouping(condition).is_not(sa.true())


def is_among(text: Expression, choices: Sequence[str]) -> Expression:
    if len(choices) > _MOST_PARAMETERS:
        raise AbsentError(f"there are more than {_MOST_PARAMETERS:,} kinds of row to tell apart")
    return text.in_(choices) if choices else sa.false()


class Reader:
    """One call's view of the database, which collects what the answer must own up to."""

    def __init__(self, session: Session, tenant: Tenant | None = None) -> None:
        self.session = session
        self.tenant = tenant
        self.now = time.time() * values.SECOND
        self.diagnostics: list[Diagnostic] = []
        self.schema_behind: list[TableBehind] = []
        self._compiler = DefaultDialect(
            paramstyle=session.dialect.paramstyle, supports_native_boolean=True
        )
        self._tables: dict[TableSpec, LiveTable] = {}

    @property
    def pinned(self) -> bool:
        return self.tenant is not None and self.tenant.pinned

    @cached_property
    def _stored(self) -> dict[str, StoredTable]:
        return self.session.find_tables([spec.name for spec in SYSTEM_TABLES])

    def look_up(self, specs: Sequence[TableSpec]) -> None:
        """Make tables other than the system's known."""
        if specs:
            self._stored.update(self.session.find_tables([spec.name for spec in specs]))

    def has(self, spec: TableSpec) -> bool:
        return spec.name in self._stored

    def lacks(self, spec: TableSpec, column: str) -> bool:
        """Say whether a table is without a column, as against not granting it."""
        return column not in self._stored[spec.name].columns

    def table(self, spec: TableSpec) -> "LiveTable":
        """Return a system table, noting once which of its reported columns are out of reach."""
        if not self.has(spec):
            raise MissingTableError(f"{spec.name} does not exist")
        if spec not in self._tables:
            self._tables[spec] = LiveTable(self, spec, self._stored[spec.name])
            self._note_gaps(spec, self._stored[spec.name])
        return self._tables[spec]

    def secondary(self, name: str, read: Callable[[], T]) -> T | None:
        """Read from a table without which the rest of the answer still stands."""
        try:
            return if_known(read)
        except ReadError as error:
            if error.reason == "connection-lost":
                raise
            self.note(readers.unavailable(name, error.reason, str(error)))
            return None

    def fetch(self, select: sa.Select[Any]) -> list[tuple[Any, ...]]:
        compiled = select.compile(dialect=self._compiler).construct_expanded_state()
        statement, parameters = compiled.statement, compiled.positional_parameters
        if not parameters and self.session.dialect.paramstyle == "format":
            statement %= ()  # a driver undoes the doubling of % only along with parameters
        return self.session.fetch(statement, parameters)

    def note(self, diagnostic: Diagnostic) -> None:
        if diagnostic not in self.diagnostics:
            self.diagnostics.append(diagnostic)

    def _note_gaps(self, spec: TableSpec, stored: StoredTable) -> None:
        if missing := [name for name in spec.reported if name not in stored.columns]:
            self.schema_behind.append({"tableName": spec.name, "missingColumns": missing})
            self.note(
                readers.SCHEMA_BEHIND.diagnostic(
                    f"{spec.name} lacks {', '.join(missing)}, so what depends on that is null; "
                    "run `smrt db:migrate`"
                )
            )
        if denied := [name for name in spec.reported if name in stored.denied]:
            self.note(
                readers.COLUMNS_NOT_GRANTED.diagnostic(
                    f"this role may not select {', '.join(denied)} of {spec.name}, "
                    "so what depends on that is null"
                )
            )


class LiveTable:
    """A table as it is. Naming a column that is out of reach raises `AbsentError`."""

    def __init__(self, reader: Reader, spec: TableSpec, stored: StoredTable) -> None:
        if stored.denied and stored.denied >= stored.columns.keys():
            raise ReadError(f"this role has no SELECT grant on {spec.name}", "no-grant")
        self.reader = reader
        self.spec = spec
        self._quote = reader.session.dialect.quote
        allowed = {*spec.reported, *spec.consulted} - stored.denied
        self._types = {name: kind for name, kind in stored.columns.items() if name in allowed}
        schema, name = (sa.quoted_name(part, quote=True) for part in stored.name)
        self._source = sa.table(name, schema=schema or None)
        self._prefix = self._quote(stored.name.name)

    def has(self, column: str) -> bool:
        return column in self._types

    def raw(self, column: str) -> Expression:
        return _expression(self._sql(column))

    def text(self, column: str) -> Expression:
        # A needless cast would keep SQLite from using an index.
        raw = self.raw(column)
        return raw if _TEXT_TYPE.fullmatch(self._types[column]) else sa.cast(raw, sa.Text)

    def text_or_null(self, column: str) -> Expression:
        return self.text(column) if self.has(column) else sa.cast(sa.null(), sa.Text)

    def text_if_added(self, column: str) -> Expression:
        """A later column's text. It is empty where NULL, and where the app never had it."""
        empty = sa.cast(sa.literal_column("''"), sa.Text)
        if self.reader.lacks(self.spec, column):
            return empty
        return sa.func.coalesce(self.text(column), empty)

    def error(self, column: str) -> Expression:
        return sa.func.substr(self.text(column), *map(number, (1, values.ERROR_CHARACTERS)))

    def is_true(self, column: str) -> Expression:
        return sa.func.lower(self.text(column)).in_(values.TRUE_TEXTS)

    def has_status(self, status: str | None) -> Expression:
        if status is None:
            return sa.true()
        column = self.text("status")
        return (column == status) | column.is_(None) if status == NO_STATUS else column == status

    def instant(self, column: str) -> Expression:
        """The column in epoch milliseconds."""
        sql = self.reader.session.dialect.instant(self._sql(column), self._types[column])
        return _expression(sql)

    def since(self, column: str, instant: float) -> list[Expression]:
        start = values.moment(instant)
        ranges = self.reader.session.dialect.since(self._sql(column), self._types[column], start)
        return [_expression(sql) for sql in ranges]

    def of_tenant(self, *, with_global: bool = False) -> Expression:
        """The condition for the rows that this call is about."""
        tenant = self.reader.tenant
        if tenant is None:
            return sa.true()
        if not self.has("tenant_id"):
            self.reader.note(
                readers.TENANT_SCOPE_UNAVAILABLE.diagnostic(
                    f"{self.spec.name} has no readable tenant_id, so its rows and counts "
                    "are left out"
                )
            )
            raise AbsentError(f"{self.spec.name} has no readable tenant_id")
        column, is_uuid = self.raw("tenant_id"), _UUID.fullmatch(tenant.id)
        own: Expression
        if self._types["tenant_id"].lower() == "uuid":
            own = column == tenant.id.lower() if is_uuid else sa.false()
        else:
            spellings = (
                {tenant.id, tenant.id.lower(), tenant.id.upper()} if is_uuid else {tenant.id}
            )
            own = self.text("tenant_id").in_(sorted(spellings))
        return own | column.is_(None) if with_global else own

    def select(self, *columns: Expression) -> sa.Select[Any]:
        labelled = (column.label(f"c{place}") for place, column in enumerate(columns))
        return sa.select(*labelled).select_from(self._source)

    def count(self, *conditions: Expression) -> int:
        ((count,),) = self.reader.fetch(self.select(sa.func.count()).where(*conditions))
        return int(count)

    def grouped(self, keys: Sequence[Expression], *figures: Expression) -> sa.Select[Any]:
        """Select the keys, each group's size, and further aggregates."""
        places = (number(place + 1) for place in range(len(keys)))
        return self.select(*keys, sa.func.count(), *figures).group_by(*places)

    def count_by_status(self, scope: Expression) -> dict[str, int]:
        counts: dict[str, int] = {}
        for status, count in self.reader.fetch(self.grouped([self.text("status")]).where(scope)):
            name = NO_STATUS if status is None else scrub(values.as_text(status) or "")
            counts[name] = counts.get(name, 0) + count
        return dict(sorted(counts.items()))

    def reported_columns(self) -> list[Expression]:
        return [self._reported(field) for field in self.spec.fields]

    def as_row(self, fetched: Iterable[object]) -> Row:
        """Convert a result that starts with `reported_columns`."""
        return {
            field.key: values.CONVERTERS[field.kind](value) if self.has(field.column) else None
            for field, value in zip(self.spec.fields, fetched, strict=False)
        }

    def _reported(self, field: Field) -> Expression:
        if not self.has(field.column):
            return sa.null()
        special = {"time": self.instant, "error": self.error, "integer": self.raw}
        return special.get(field.kind, self.text)(field.column)

    def _sql(self, column: str) -> str:
        if not self.has(column):
            raise AbsentError(f"{self.spec.name} has no readable {column}")
        return f"{self._prefix}.{self._quote(column)}"


def _expression(sql: str) -> Expression:
    # A bare `literal_column` lends its text to the name of a parameter that it is compared with,
    # and SQLAlchemy 2.0 cannot find such a name again.
    return sa.Grouping(sa.literal_column(sql))


def number(value: float) -> Expression:
    """A number in the statement's text, where a parameter would leave its type open."""
    return sa.literal_column(str(value))
