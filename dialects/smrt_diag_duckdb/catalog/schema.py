"""Building the schema model from catalog rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from smrt_diag.model import (
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    IndexKey,
    KeyKind,
    Name,
    ObjectKind,
    Schema,
    SchemaObject,
    Table,
    Trait,
    Unchecked,
)
from smrt_diag.text.sql_tokens import fold_ascii, unquote
from smrt_diag_duckdb.catalog import traits
from smrt_diag_duckdb.syntax.names import (
    DEFAULT_SCHEMA,
    LEXER,
    dotted_name,
    is_identifier,
    object_key,
    quote,
    table_key,
    without_parentheses,
)

CatalogRows = dict[str, list[Any]]

OR_EARLIER = " or earlier"  # follows a sequence's position where its start is unknown

_NULL = re.compile(r"NULL|CAST\(NULL AS .*\)", re.DOTALL)
_PLAIN_INDEX = re.compile(r"CREATE (?:UNIQUE )?INDEX \w+ ON [\w.]+\(([\w, ]+)\);")
_MACRO_KINDS = {False: traits.MACRO, True: traits.TABLE_MACRO}
_BYTE_ORDER = ("binary", "c", "posix")


@dataclass(slots=True)
class DuckDBSchema(Schema):
    """A nested schema is named by its dotted path."""

    catalog: str = ""  # what the app's SQL calls the database
    storage: tuple[int, ...] = ()  # the oldest release that can read the file
    paths: dict[str, list[str]] = field(default_factory=dict)  # the parts of each schema's name


def build_schema(rows: CatalogRows, catalog: str = "") -> DuckDBSchema:
    storage = tuple(map(int, re.findall(r"\d+", rows["storage"][0][0] or "")))
    schema = DuckDBSchema(DEFAULT_SCHEMA, catalog=catalog, storage=storage)
    paths = dict(rows["schemas"])
    names = {oid: ".".join(path) for oid, path in paths.items()}
    schema.paths = {names[oid]: path for oid, path in paths.items()}
    tables = {
        oid: Table(Name(names[owner], name), sql=sql.removesuffix(";"))
        for owner, name, oid, sql, _ in rows["tables"]
    }
    _add_columns(tables, rows["columns"])
    _add_constraints(tables, rows["constraints"])
    for oid, name, unique, sql in rows["indexes"]:
        tables[oid].indexes.append(_index(name, unique, sql))
    schema.tables = {table_key(table.name): table for table in tables.values()}
    for found in _ObjectReader(rows, paths).objects():
        schema.objects[object_key(found.kind, found.name, found.detail)] = found
    for owner, name, is_table in rows["unreadable macros"]:
        key = object_key(_MACRO_KINDS[is_table], Name(names[owner], name))
        reason = "DuckDB does not show its parameters or its schema; compare it by hand"
        schema.unchecked.append(Unchecked(f"{key.kind} {schema.display(key.name)}", reason, key))
    return schema


def _add_columns(tables: dict[int, Table], rows: list[Any]) -> None:
    for oid, name, type_, not_null, value, is_generated in rows:
        if table := tables.get(oid):  # else a view's
            column = table.columns[fold_ascii(name)] = Column(name, type_, not_null)
            if is_generated:
                column.generated = _without_cast(value, type_)
            elif value is not None and not _NULL.fullmatch(value):
                column.default = without_parentheses(value) if value[0] == "(" else value
    for table in tables.values():
        if table.sql and " COLLATE " in table.sql:
            _add_collations(table, table.sql)


def _without_cast(expression: str, type_: str) -> str:
    """DuckDB wraps a generated column's expression in a cast to the column's type."""
    suffix = f" AS {type_})"
    while expression.startswith("CAST(") and expression.endswith(suffix):
        expression = expression.removeprefix("CAST(").removesuffix(suffix)
    return without_parentheses(expression)


def _add_collations(table: Table, sql: str) -> None:
    """Only the table's SQL shows them."""
    items, _ = LEXER.list_items(sql, _first(sql, "("))
    for column, item in zip(table.columns.values(), items, strict=False):
        tokens, depth = LEXER.tokens(item), 0
        for position, token in enumerate(tokens):
            depth += (token == "(") - (token == ")")
            if token == "COLLATE" and not depth:
                collation = fold_ascii(".".join(dotted_name(tokens, position + 1)[0]))
                column.collation = None if collation in _BYTE_ORDER else collation


def _first(sql: str, token: str) -> int:
    return next(start for start, end in LEXER.token_spans(sql) if sql[start:end] == token)


def _add_constraints(tables: dict[int, Table], rows: list[Any]) -> None:
    """DuckDB forgets the names that constraints were given."""
    for oid, kind, name, expression, columns, target, target_columns in rows:
        table = tables[oid]
        if kind == "CHECK":
            table.checks.append(CheckConstraint(name, without_parentheses(expression), named=False))
        elif kind == "FOREIGN KEY":  # always within one schema
            parent = Name(table.name.schema, target)
            key = ForeignKey(name, tuple(columns), parent, tuple(target_columns), named=False)
            table.foreign_keys.append(key)
        else:
            index = Index(name, tuple(map(IndexKey, columns)), True, KeyKind(kind), named=False)
            twins = [other for other in table.indexes if other.keys == index.keys]
            if (
                index.constraint is KeyKind.PRIMARY
            ):  # which makes UNIQUE on the same columns needless
                table.indexes = [index, *(i for i in table.indexes if i not in twins)]
            elif not twins:
                table.indexes.append(index)


def _index(name: str, unique: bool, sql: str) -> Index:
    if plain := _PLAIN_INDEX.fullmatch(sql):
        return Index(name, tuple(map(IndexKey, plain[1].split(", "))), unique)
    opening = _first(sql, "(")
    items, end = LEXER.list_items(sql, opening)
    index = Index(name, tuple(_index_key(item.strip()) for item in items), unique)
    *_, keyword, method = LEXER.tokens(sql[:opening])
    if keyword == "USING" and fold_ascii(method) != "art":  # ART ignores its options
        index.method, index.parameters = fold_ascii(method), _index_parameters(sql[end:])
    return index


def _index_parameters(clause: str) -> tuple[tuple[str, str], ...]:
    """Read `WITH (name = value, ...)`, in which a value may be left out."""
    if "(" not in clause:
        return ()
    items, _ = LEXER.list_items(clause, _first(clause, "("))
    settings = (item.partition("=") for item in items)
    return tuple(sorted((name.strip(), value.strip()) for name, _, value in settings))


def _index_key(text: str) -> IndexKey:
    text = without_parentheses(text)
    return IndexKey(unquote(text)) if is_identifier(text) else IndexKey(None, text)


class _ObjectReader:
    def __init__(self, rows: CatalogRows, paths: dict[int, list[str]]) -> None:
        self.rows = rows
        self.paths = paths
        self.has_rows = any(has_rows for *_, has_rows in rows["tables"])

    def objects(self) -> Iterator[SchemaObject]:
        """Yield everything but tables, kind by kind, with views and macros oldest first."""
        for path in self.paths.values():
            if path != [DEFAULT_SCHEMA]:
                create = (f"CREATE SCHEMA {quote(*path)}",)
                yield SchemaObject(traits.SCHEMA, Name("", ".".join(path)), create=create)
        for owner, name, type_ in self.rows["types"]:
            yield self._object(traits.TYPE, owner, name, {traits.DEFINITION: type_}, f" AS {type_}")
        yield from (self._sequence(*row) for row in self.rows["sequences"])
        routines = [(row[0], self._macro(*row[1:])) for row in self.rows["macros"]]
        routines += [(row[0], self._view(*row[1:])) for row in self.rows["views"]]
        yield from (found for _, found in sorted(routines, key=itemgetter(0)))
        yield from (self._trigger(*row) for row in self.rows["triggers"])

    def _object(
        self,
        kind: ObjectKind,
        owner: int,
        name: str,
        values: dict[Trait, str],
        body: str,
        verb: str = "",
    ) -> SchemaObject:
        path = self.paths[owner]
        spelled = quote(name) if path == [DEFAULT_SCHEMA] else quote(*path, name)
        create = (f"CREATE {verb or kind.upper()} {spelled}{body}",)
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
        used: bool,
    ) -> SchemaObject:
        values = {traits.INCREMENT: str(step), traits.MINIMUM: str(low), traits.MAXIMUM: str(high)}
        if cycles:
            values[traits.CYCLE] = "yes"
        # Use, and restoring an export, overwrite the start with the current position.
        values[traits.START] = str(start) + OR_EARLIER * (used or self.has_rows)
        body = f" INCREMENT BY {step} MINVALUE {low} MAXVALUE {high}"
        body += f" START {start}" if low <= start <= high else ""
        return self._object(traits.SEQUENCE, owner, name, values, body + " CYCLE" * cycles)

    def _macro(
        self, owner: int, name: str, is_table: bool, signatures: list[str], bodies: list[str]
    ) -> SchemaObject:
        overloads = [
            f"{signature} AS TABLE ({body})" if is_table else f"{signature} AS ({body})"
            for signature, body in zip(signatures, map(without_parentheses, bodies), strict=True)
        ]
        values = {traits.PARAMETERS: ", ".join(signatures)}
        values[traits.BODY] = "; ".join(bodies) if is_table else ", ".join(bodies)
        kind = _MACRO_KINDS[is_table]
        macro = self._object(kind, owner, name, values, ", ".join(overloads), "MACRO")
        macro.after_tables = is_table or any("SELECT " in body for body in bodies)
        return macro

    def _view(self, owner: int, name: str, sql: str) -> SchemaObject:
        start = _first(sql, "AS")
        head = LEXER.tokens(sql[:start])
        columns = sql[_first(sql, "(") : start] if "(" in head else ""
        body = f"{columns}{sql[start:].removesuffix(';')}"
        values = {traits.DEFINITION: body.removeprefix("AS ")}
        if head[1] == "SECURE":
            values[traits.SECURE] = "yes"
        verb = "SECURE VIEW" if traits.SECURE in values else "VIEW"
        view = self._object(traits.VIEW, owner, name, values, f" {body}", verb)
        view.after_tables = True
        return view

    def _trigger(self, owner: int, name: str, table: str, sql: str) -> SchemaObject:
        schema, sql = ".".join(self.paths[owner]), sql.removesuffix(";")
        spans = LEXER.token_spans(sql)
        start = next(a for a, b in spans if sql[a:b] in ("BEFORE", "AFTER", "INSTEAD"))
        values = {traits.DEFINITION: sql[start:]}
        return SchemaObject(
            traits.TRIGGER, Name(schema, name), table, values, Name(schema, table), (sql,), True
        )
