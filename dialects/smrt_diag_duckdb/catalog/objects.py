"""Schemas, types, sequences, macros, views and triggers, from catalog rows."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from smrt_diag.model import Name, ObjectKind, SchemaObject, Trait
from smrt_diag_duckdb.catalog import traits
from smrt_diag_duckdb.syntax.names import (
    DEFAULT_SCHEMA,
    LEXER,
    first_offset,
    quote,
    without_parentheses,
)

CatalogRows = dict[str, list[Any]]  # what `catalog.rows.read_rows` returns

OR_EARLIER = " or earlier"  # follows a sequence's position where its start is unknown


def macro_kind(is_table: bool) -> ObjectKind:
    return traits.TABLE_MACRO if is_table else traits.MACRO


class ObjectReader:
    """Each method takes the values of one row, in which `owner` is the oid of a schema."""

    def __init__(self, rows: CatalogRows) -> None:
        self._rows = rows
        self._paths: dict[int, list[str]] = dict(rows["schemas"])
        self._holds_data = any(has_rows for *_, has_rows in rows["tables"])

    def objects(self) -> Iterator[SchemaObject]:
        """Yield everything but tables, kind by kind, with views and macros oldest first."""
        for path in self._paths.values():
            if path != [DEFAULT_SCHEMA]:
                create = (f"CREATE SCHEMA {quote(*path)}",)
                yield SchemaObject(traits.SCHEMA, Name("", ".".join(path)), create=create)
        for owner, name, type_ in self._rows["types"]:
            yield self._object(traits.TYPE, owner, name, {traits.DEFINITION: type_}, f" AS {type_}")
        for row in self._rows["sequences"]:
            yield self._sequence(*row)
        macros = [(oid, self._macro(*row)) for oid, *row in self._rows["macros"]]
        views = [(oid, self._view(*row)) for oid, *row in self._rows["views"]]
        for _, macro_or_view in sorted(macros + views, key=itemgetter(0)):
            yield macro_or_view
        for row in self._rows["triggers"]:
            yield self._trigger(*row)

    def _object(
        self,
        kind: ObjectKind,
        owner: int,
        name: str,
        values: dict[Trait, str],
        body: str,
        keywords: str = "",
    ) -> SchemaObject:
        """Return an object that `CREATE <keywords, or else its kind> <name><body>` makes."""
        path = self._paths[owner]
        full_name = quote(name) if path == [DEFAULT_SCHEMA] else quote(*path, name)
        create = (f"CREATE {keywords or kind.upper()} {full_name}{body}",)
        return SchemaObject(kind, Name(".".join(path), name), traits=values, create=create)

    def _sequence(
        self,
        owner: int,
        name: str,
        start: int,
        step: int,
        low: int,
        high: int,
        cycles: bool,
        is_used: bool,
    ) -> SchemaObject:
        values = {traits.INCREMENT: str(step), traits.MINIMUM: str(low), traits.MAXIMUM: str(high)}
        body = f" INCREMENT BY {step} MINVALUE {low} MAXVALUE {high}"
        if low <= start <= high:
            body += f" START {start}"
        if cycles:
            values[traits.CYCLE] = "yes"
            body += " CYCLE"
        # Use, and restoring an export, overwrite the start with the current position.
        may_have_moved = is_used or self._holds_data
        values[traits.START] = f"{start}{OR_EARLIER}" if may_have_moved else str(start)
        return self._object(traits.SEQUENCE, owner, name, values, body)

    def _macro(
        self, owner: int, name: str, is_table: bool, signatures: list[str], bodies: list[str]
    ) -> SchemaObject:
        overloads = [
            f"{signature} AS TABLE ({body})" if is_table else f"{signature} AS ({body})"
            for signature, body in zip(signatures, map(without_parentheses, bodies), strict=True)
        ]
        values = {
            traits.PARAMETERS: ", ".join(signatures),
            traits.BODY: "; ".join(bodies) if is_table else ", ".join(bodies),
        }
        kind = macro_kind(is_table)
        macro = self._object(kind, owner, name, values, ", ".join(overloads), "MACRO")
        macro.after_tables = is_table or any("SELECT " in body for body in bodies)
        return macro

    def _view(self, owner: int, name: str, sql: str) -> SchemaObject:
        start = first_offset(sql, "AS")
        head = LEXER.tokens(sql[:start])
        columns = sql[first_offset(sql, "(") : start] if "(" in head else ""
        body = f"{columns}{sql[start:].removesuffix(';')}"
        values = {traits.DEFINITION: body.removeprefix("AS ")}
        keywords = "VIEW"
        if head[1] == "SECURE":
            values[traits.SECURE] = "yes"
            keywords = "SECURE VIEW"
        view = self._object(traits.VIEW, owner, name, values, f" {body}", keywords)
        view.after_tables = True
        return view

    def _trigger(self, owner: int, name: str, table: str, sql: str) -> SchemaObject:
        schema = ".".join(self._paths[owner])
        sql = sql.removesuffix(";")
        values = {traits.DEFINITION: sql[first_offset(sql, "BEFORE", "AFTER", "INSTEAD") :]}
        return SchemaObject(
            traits.TRIGGER,
            Name(schema, name),
            table,
            values,
            Name(schema, table),
            create=(sql,),
            after_tables=True,
        )
