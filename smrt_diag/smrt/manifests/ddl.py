"""Merged tables as the DDL that s-m-r-t runs on each engine.

Engines are named here because s-m-r-t's own rules differ by engine.
"""

import heapq
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field

from smrt_diag.smrt.manifests.indexes import is_full
from smrt_diag.smrt.manifests.literals import default_sql, is_one_expression
from smrt_diag.smrt.manifests.naming import shorten
from smrt_diag.smrt.manifests.records import Json, MergedTable
from smrt_diag.text.sql_tokens import double_quoted as quote
from smrt_diag.text.sql_tokens import quote_string

_ABSTRACT_TYPES = ("TEXT", "INTEGER", "REAL", "BOOLEAN", "TIMESTAMP", "JSON", "UUID", "BLOB")

# Each engine that s-m-r-t supports, with the abstract types that have another name there.
ENGINE_TYPES = {
    "sqlite": {"BOOLEAN": "INTEGER", "TIMESTAMP": "DATETIME", "JSON": "TEXT", "UUID": "TEXT"},
    "postgres": {
        "INTEGER": "BIGINT",
        "REAL": "DOUBLE PRECISION",
        "TIMESTAMP": "TIMESTAMPTZ",
        "JSON": "JSONB",
        "UUID": "uuid",
        "BLOB": "BYTEA",
    },
    "duckdb": {"INTEGER": "BIGINT"},
}

_ACTIONS = ("CASCADE", "SET NULL", "RESTRICT", "NO ACTION")
_NUL_OR_SURROGATE = re.compile("[\0\ud800-\udfff]")
_ONE_CLASS_PREDICATE = re.compile(r"\s*_meta_type\s*=")
_LEADING_WHERE = re.compile(r"(?i)^where\b")


class DdlError(Exception):
    """A table cannot be written as SQL."""


@dataclass(slots=True)
class TableDdl:
    """Statements without ";", and the declared parts that the engine cannot build."""

    statements: list[str] = field(default_factory=list)  # CREATE TABLE, then the indexes
    afterwards: list[str] = field(default_factory=list)  # need tables that are created later
    omitted_indexes: list[Json] = field(default_factory=list)
    omitted_keys: list[str] = field(default_factory=list)  # foreign keys, by column


def abstract_type(column: Json) -> str:
    """Return a column's type in s-m-r-t's own terms. It treats any type that it lacks as TEXT."""
    name: str = column["type"].upper()
    return name if name in _ABSTRACT_TYPES else "TEXT"


def foreign_keys(table: MergedTable, engine: str) -> Iterator[tuple[str, Json]]:
    """Yield the keys that are turned on for an engine, each after its column's name."""
    for name, column in table.columns.items():
        key = column.get("foreignKey")
        if key is not None and ("engines" not in key or engine in key["engines"]):
            yield name, key


def creation_order(tables: Mapping[str, MergedTable], engine: str) -> list[MergedTable]:
    """Return the tables with each after those that it refers to, and otherwise by name.

    When only tables in or behind a cycle are left, the first by name goes next.
    """
    awaited_parents: dict[str, set[str]] = {name: set() for name in tables}
    children: dict[str, set[str]] = {name: set() for name in tables}
    for name, table in tables.items():
        for _, key in foreign_keys(table, engine):
            parent = key["table"]
            if parent in tables and parent != name:
                awaited_parents[name].add(parent)
                children[parent].add(name)

    ready = sorted(name for name in tables if not awaited_parents[name])  # a heap
    cycle_breakers = iter(sorted(tables))
    placed: dict[str, MergedTable] = {}
    while len(placed) < len(tables):
        name = heapq.heappop(ready) if ready else next(cycle_breakers)
        if name in placed:
            continue
        placed[name] = tables[name]
        for child in children[name]:
            awaited_parents[child].remove(name)
            if not awaited_parents[child]:
                heapq.heappush(ready, child)
    return list(placed.values())


def preview(table_name: str, columns: Mapping[str, Json]) -> str:
    """Return CREATE TABLE with abstract types and columns only, as a manifest shows it."""
    definitions = [_column_definition(name, column, None) for name, column in columns.items()]
    return _create_table(table_name, definitions) + ";"


def table_ddl(table: MergedTable, engine: str, later: Container[str] = ()) -> TableDdl:
    """Return the statements that make a table and its indexes, or raise `DdlError`.

    `later` names the tables that do not exist yet when these statements run.
    """
    ddl = TableDdl()
    elements = [_column_definition(name, column, engine) for name, column in table.columns.items()]

    for index in table.indexes:
        _require_columns(table, index)
        if engine == "duckdb" and index.get("unique") and is_full(index):
            # On DuckDB s-m-r-t writes these into the table, so they lose their names.
            elements.append(f"UNIQUE({_name_list(index['columns'])})")
        elif engine == "duckdb" and not _duckdb_builds_index(index):
            ddl.omitted_indexes.append(index)
        else:
            ddl.statements.append(_create_index(table, index, engine))

    for column, key in foreign_keys(table, engine):
        constraint = _foreign_key(table, column, key)
        is_target_later = key["table"] in later and key["table"] != table.name
        if engine == "duckdb":
            if is_target_later or not _duckdb_builds_key(table, key):
                ddl.omitted_keys.append(column)
            else:
                elements.append(constraint)
        elif engine == "postgres" and is_target_later:  # SQLite lets a key name a later table
            ddl.afterwards.append(
                f"ALTER TABLE {quote(table.name)} ADD {constraint}{_action_clauses(key)}"
            )
        else:
            elements.append(constraint + _action_clauses(key))

    if engine == "postgres":  # the only engine on which s-m-r-t makes checks
        elements += [_check_constraint(check) for check in table.checks]

    ddl.statements.insert(0, _create_table(table.name, elements))
    if _NUL_OR_SURROGATE.search("".join(ddl.statements + ddl.afterwards)):
        raise DdlError("a name or a default holds a character that SQL text cannot")
    return ddl


def describe_index(index: Json) -> str:
    """Return an index's kind, keys and predicate, for a note that DuckDB cannot build it."""
    predicate = f" WHERE {index['where']}" if index.get("where") else ""
    return f"{_index_kind(index)} ({_index_keys(index, 'duckdb')}){predicate}"


def _name_list(names: list[str]) -> str:
    return ", ".join(map(quote, names))


def _checked_expression(sql: str, subject: str) -> str:
    """Return a manifest's raw SQL, or raise `DdlError` if it could reach outside its clause."""
    if not is_one_expression(sql):
        raise DdlError(f"{subject} is not one plain SQL expression")
    return sql


def _create_table(name: str, elements: list[str]) -> str:
    body = ",\n  ".join(elements)
    return f"CREATE TABLE IF NOT EXISTS {quote(name)} (\n  {body}\n)"


def _column_definition(name: str, column: Json, engine: str | None) -> str:
    """Return a column's line of CREATE TABLE. Without an engine it has the abstract type."""
    if engine and isinstance(column.get("generated"), dict):
        raise DdlError(f"column {name} is calculated, in a form that is not read here")
    kind = abstract_type(column)
    type_name = ENGINE_TYPES[engine].get(kind, kind) if engine else kind
    definition = f"{quote(name)} {type_name}"
    if column.get("primaryKey"):
        definition += " PRIMARY KEY NOT NULL"
    else:
        if column.get("notNull"):
            definition += " NOT NULL"
        if column.get("unique"):
            definition += " UNIQUE"
    if "default" in column:
        definition += f" DEFAULT {default_sql(column['default'], kind, engine)}"
    return definition


def _check_constraint(check: Json) -> str:
    expression = _checked_expression(check["expression"], f"check {check['name']}")
    return f"CONSTRAINT {quote(check['name'])} CHECK ({expression})"


def _require_columns(table: MergedTable, index: Json) -> None:
    """Raise `DdlError` unless an index has columns, and the table has them all."""
    names = [index["jsonPath"]["column"]] if "jsonPath" in index else index.get("columns")
    if not names:
        raise DdlError(f"index {index['name']} has no columns")
    for name in names:
        if name not in table.columns:
            raise DdlError(f"index {index['name']} is on {name}, which is no column")


def _index_kind(index: Json) -> str:
    return "UNIQUE INDEX" if index.get("unique") else "INDEX"


def _index_keys(index: Json, engine: str) -> str:
    if "jsonPath" not in index:
        return _name_list(index["columns"])
    column = quote(index["jsonPath"]["column"])
    path = index["jsonPath"]["path"]
    if engine == "sqlite":
        return f"(json_extract({column}, {quote_string(f'$.{path}')}))"
    return f"({column}->>{quote_string(path)})"


def _create_index(table: MergedTable, index: Json, engine: str) -> str:
    sql = (
        f"CREATE {_index_kind(index)} IF NOT EXISTS {quote(index['name'])} "
        f"ON {quote(table.name)} ({_index_keys(index, engine)})"
    )
    if engine == "postgres" and index.get("unique") and index.get("nullsNotDistinct"):
        sql += " NULLS NOT DISTINCT"
    # DuckDB has no partial indexes, and there s-m-r-t indexes every row.
    if "where" in index and engine != "duckdb":
        predicate = _LEADING_WHERE.sub("", index["where"].strip()).strip()
        if predicate:
            sql += " WHERE " + _checked_expression(predicate, f"the `where` of {index['name']}")
    return sql


def _duckdb_builds_index(index: Json) -> bool:
    """Say whether an index is neither on a JSON path nor unique among one class's rows alone."""
    if "jsonPath" in index:
        return False
    return not (index.get("unique") and _ONE_CLASS_PREDICATE.match(index.get("where", "")))


def _duckdb_builds_key(table: MergedTable, key: Json) -> bool:
    """Say whether a key has no action, and leads to another table, as s-m-r-t needs on DuckDB."""
    has_action = "onUpdate" in key or _action(key, "onDelete") in ("CASCADE", "SET NULL")
    return not has_action and key["table"] != table.name


def _foreign_key(table: MergedTable, column: str, key: Json) -> str:
    """Return a key's constraint, without its actions."""
    name = shorten(f"{table.name}_{column}_{key['table']}_{key['column']}_fkey")
    target = f"{quote(key['table'])} ({quote(key['column'])})"
    return f"CONSTRAINT {quote(name)} FOREIGN KEY ({quote(column)}) REFERENCES {target}"


def _action(key: Json, event: str) -> str:
    """Return a key's `onDelete` or `onUpdate` as SQL. s-m-r-t also accepts `set_null`."""
    action = str(key.get(event, "NO ACTION")).upper().replace("_", " ")
    if action not in _ACTIONS:
        raise DdlError(f"{event} of the key to {key['table']} is none of {', '.join(_ACTIONS)}")
    return action


def _action_clauses(key: Json) -> str:
    return f" ON DELETE {_action(key, 'onDelete')} ON UPDATE {_action(key, 'onUpdate')}"
