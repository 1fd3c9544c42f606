"""Building selects on a table as it really is."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect

from smrt_diag.codes import readers
from smrt_diag.dialect import StoredTable
from smrt_diag.errors import ReadError
from smrt_diag.redact import scrub
from smrt_diag.rows import values
from smrt_diag.rows.reader import AbsentError, Row, RowReader
from smrt_diag.rows.spec import Field, TableSpec

Expression = sa.ColumnElement[Any]

NO_STATUS = "unknown"  # stands for NULL
_MOST_PARAMETERS = 5000
_TEXT_TYPE = re.compile(r"(text|varchar|character varying)(\(\d+\))?", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def unless(condition: Expression) -> Expression:
    """Negate a condition so that NULL counts as false."""
    return sa.Grouping(condition).is_not(sa.true())


def is_among(text: Expression, choices: Sequence[str]) -> Expression:
    if len(choices) > _MOST_PARAMETERS:
        raise AbsentError(f"there are more than {_MOST_PARAMETERS:,} kinds of row to tell apart")
    return text.in_(choices) if choices else sa.false()


class LiveTable:
    """A table as it is. Naming a column that is out of reach raises `AbsentError`."""

    def __init__(self, reader: RowReader, spec: TableSpec, stored: StoredTable) -> None:
        if stored.denied and stored.denied >= stored.columns.keys():
            raise ReadError(f"this role has no SELECT grant on {spec.name}", "no-grant")
        self.reader = reader
        self.spec = spec
        self._dialect = reader.session.dialect
        self._compiler = DefaultDialect(
            paramstyle=self._dialect.paramstyle, supports_native_boolean=True
        )
        allowed = {*spec.reported, *spec.consulted} - stored.denied
        self._types = {name: kind for name, kind in stored.columns.items() if name in allowed}
        schema, name = (sa.quoted_name(part, quote=True) for part in stored.name)
        self._source = sa.table(name, schema=schema or None)
        self._prefix = self._dialect.quote(stored.name.name)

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
        """The start of a stored error."""
        return sa.func.substr(self.text(column), number(1), number(values.ERROR_CHARACTERS))

    def is_true(self, column: str) -> Expression:
        return sa.func.lower(self.text(column)).in_(values.TRUE_TEXTS)

    def has_status(self, status: str | None) -> Expression:
        if status is None:
            return sa.true()
        column = self.text("status")
        if status == NO_STATUS:
            return (column == status) | column.is_(None)
        return column == status

    def instant(self, column: str) -> Expression:
        """The column in epoch milliseconds."""
        sql = self._dialect.instant(self._sql(column), self._types[column])
        return _expression(sql)

    def first_instant(self, columns: Sequence[str]) -> Expression:
        """The first of these times that the table has and that is set."""
        instants = [self.instant(column) for column in columns if self.has(column)]
        unset = sa.cast(sa.null(), sa.DOUBLE_PRECISION)
        return sa.func.coalesce(*instants, unset, unset)  # SQLite wants two arguments at least

    def since(self, column: str, instant: float) -> list[Expression]:
        """Index ranges that together hold every time from `instant` on; none for a scan."""
        start = values.moment(instant)
        ranges = self._dialect.since(self._sql(column), self._types[column], start)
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
        own = self._belongs_to(tenant.id)
        return own | self.raw("tenant_id").is_(None) if with_global else own

    def _belongs_to(self, tenant_id: str) -> Expression:
        """A UUID matches in either letter case, and any other id only as it is."""
        is_uuid = _UUID.fullmatch(tenant_id)
        if self._types["tenant_id"].lower() == "uuid":
            return self.raw("tenant_id") == tenant_id.lower() if is_uuid else sa.false()
        spellings = {tenant_id, tenant_id.lower(), tenant_id.upper()} if is_uuid else {tenant_id}
        return self.text("tenant_id").in_(sorted(spellings))

    def select(self, *columns: Expression) -> sa.Select[Any]:
        labelled = (column.label(f"c{place}") for place, column in enumerate(columns))
        return sa.select(*labelled).select_from(self._source)

    def fetch(self, select: sa.Select[Any]) -> list[tuple[Any, ...]]:
        compiled = select.compile(dialect=self._compiler).construct_expanded_state()
        statement, parameters = compiled.statement, compiled.positional_parameters
        if not parameters and self._dialect.paramstyle == "format":
            statement %= ()  # a driver undoes the doubling of % only along with parameters
        return self.reader.session.fetch(statement, parameters)

    def count(self, *conditions: Expression) -> int:
        ((count,),) = self.fetch(self.select(sa.func.count()).where(*conditions))
        return int(count)

    def grouped(self, keys: Sequence[Expression], *figures: Expression) -> sa.Select[Any]:
        """Select the keys, each group's size, and further aggregates."""
        places = (number(place + 1) for place in range(len(keys)))
        return self.select(*keys, sa.func.count(), *figures).group_by(*places)

    def count_by_status(self, scope: Expression) -> dict[str, int]:
        counts: dict[str, int] = {}
        for status, count in self.fetch(self.grouped([self.text("status")]).where(scope)):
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
        return f"{self._prefix}.{self._dialect.quote(column)}"


def _expression(sql: str) -> Expression:
    # A bare `literal_column` lends its text to the name of a parameter that it is compared with,
    # and SQLAlchemy 2.0 cannot find such a name again.
    return sa.Grouping(sa.literal_column(sql))


def number(value: float) -> Expression:
    """A number in the statement's text, where a parameter would leave its type open."""
    return sa.literal_column(str(value))
