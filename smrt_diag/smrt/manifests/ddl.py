"""Merged tables as the DDL that s-m-r-t runs on each engine."""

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

ABSTRACT_TYPES = ("TEXT", "INTEGER", "REAL", "BOOLEAN", "TIMESTAMP", "JSON", "UUID", "BLOB")
_TYPE_NAMES = {
    None: ABSTRACT_TYPES,
    "sqlite": ("TEXT", "INTEGER", "REAL", "INTEGER", "DATETIME", "TEXT", "TEXT", "BLOB"),
    "postgres": (
        *("TEXT", "BIGINT", "DOUBLE PRECISION", "BOOLEAN", "TIMESTAMPTZ", "JSONB", "uuid", "BYTEA"),
    ),
    "duckdb": ("TEXT", "BIGINT", "REAL", "BOOLEAN", "TIMESTAMP", "JSON", "UUID", "BLOB"),
}
ENGINE_TYPES = {
    engine: dict(zip(ABSTRACT_TYPES, names, strict=True)) for engine, names in _TYPE_NAMES.items()
}

_ACTIONS = ("CASCADE", "SET NULL", "RESTRICT", "NO ACTION")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_CLASS_PREDICATE = re.compile(r"\s*_meta_type\s*=")


class DdlError(Exception):
    """A table cannot be written as SQL."""


@dataclass(slots=True)
class TableDdl:
    """Statements without ";", and the declared parts that the engine cannot build."""

    statements: list[str] = field(default_factory=list)
    afterwards: list[str] = field(default_factory=list)  # need tables that are created later
    omitted_indexes: list[Json] = field(default_factory=list)
    omitted_keys: list[str] = field(default_factory=list)  # foreign keys, by column


def abstract_type(column: Json) -> str:
    name: str = column["type"]
    if name in ABSTRACT_TYPES:
        return name
    return name.upper() if name.upper() in ABSTRACT_TYPES else "TEXT"


def foreign_keys(table: MergedTable, engine: str) -> Iterator[tuple[str, Json]]:
    """Yield the keys that are turned on for an engine, each with its column's name."""
    for name, column in table.columns.items():
        if "foreignKey" in column and engine in column["foreignKey"].get("engines", (engine,)):
            yield name, column["foreignKey"]


def creation_order(tables: Mapping[str, MergedTable], engine: str) -> list[MergedTable]:
    """Put parents first, with ties and cycles broken by name."""
    waiting = {
        name: {key["table"] for _, key in foreign_keys(table, engine) if key["table"] in tables}
        - {name}
        for name, table in tables.items()
    }
    children: dict[str, list[str]] = {name: [] for name in tables}
    for name, parents in waiting.items():
        for parent in parents:
            children[parent].append(name)
    queue = sorted((bool(parents), name) for name, parents in waiting.items())
    order = []
    while queue:
        _, name = heapq.heappop(queue)
        if waiting.pop(name, None) is not None:
            order.append(tables[name])
            for child in filter(waiting.__contains__, children[name]):
                waiting[child].remove(name)
                if not waiting[child]:
                    heapq.heappush(queue, (False, child))
    return order


def preview(table_name: str, columns: Mapping[str, Json]) -> str:
    """Return CREATE TABLE with abstract types and columns only, as a manifest shows it."""
    return _create_table(table_name, [_column(name, c, None) for name, c in columns.items()]) + ";"


def table_ddl(table: MergedTable, engine: str, later: Container[str] = ()) -> TableDdl:
    """Spell a table and its indexes. `later` names the tables that do not exist yet."""
    ddl = TableDdl()
    elements = [_column(name, column, engine) for name, column in table.columns.items()]
    for index in table.indexes:
        _require_columns(table, index)
        if engine == "duckdb" and index.get("unique") and is_full(index):
            elements.append(f"UNIQUE({_name_list(index['columns'])})")
        elif engine == "duckdb" and not _duckdb_builds_index(index):
            ddl.omitted_indexes.append(index)
        else:
            ddl.statements.append(_create_index(table, index, engine))
    for name, key in foreign_keys(table, engine):
        constraint = _foreign_key(table, name, key)
        is_ahead = key["table"] in later and key["table"] != table.name
        if engine == "duckdb":
            if is_ahead or not _duckdb_builds_key(table, key):
                ddl.omitted_keys.append(name)
            else:
                elements.append(constraint)
        elif engine == "postgres" and is_ahead:
            ddl.afterwards.append(
                f"ALTER TABLE {quote(table.name)} ADD {constraint}{_actions(key)}"
            )
        else:
            elements.append(constraint + _actions(key))
    if engine == "postgres":
        elements += map(_check, table.checks)
    ddl.statements.insert(0, _create_table(table.name, elements))
    if _UNSTORABLE.search("".join(ddl.statements + ddl.afterwards)):
        raise DdlError("a name or a default holds a character that SQL text cannot")
    return ddl


def describe_index(index: Json) -> str:
    kind = "UNIQUE INDEX" if index.get("unique") else "INDEX"
    predicate = f" WHERE {index['where']}" if index.get("where") else ""
    return f"{kind} ({_index_keys(index, 'duckdb')}){predicate}"


def _name_list(names: list[str]) -> str:
    return ", ".join(map(quote, names))


def _create_table(name: str, elements: list[str]) -> str:
    body = ",\n  ".join(elements)
    return f"CREATE TABLE IF NOT EXISTS {quote(name)} (\n  {body}\n)"


def _column(name: str, column: Json, engine: str | None) -> str:
    if engine and isinstance(column.get("generated"), dict):
        raise DdlError(f"column {name} is calculated, in a form that is not read here")
    kind = abstract_type(column)
    definition = f"{quote(name)} {ENGINE_TYPES[engine][kind]}"
    if column.get("primaryKey"):
        definition += " PRIMARY KEY NOT NULL"
    else:
        definition += " NOT NULL" if column.get("notNull") else ""
        definition += " UNIQUE" if column.get("unique") else ""
    if "default" in column:
        definition += f" DEFAULT {default_sql(column['default'], kind, engine)}"
    return definition


def _require_columns(table: MergedTable, index: Json) -> None:
    names = [index["jsonPath"]["column"]] if "jsonPath" in index else index.get("columns")
    if not names:
        raise DdlError(f"index {index['name']} has no columns")
    for name in names:
        if name not in table.columns:
            raise DdlError(f"index {index['name']} is on {name}, which is no column")


def _expression(sql: str, owner: str) -> str:
    if not is_one_expression(sql):
        raise DdlError(f"{owner} is not one plain SQL expression")
    return sql


def _index_keys(index: Json, engine: str) -> str:
    if "jsonPath" not in index:
        return _name_list(index["columns"])
    column, path = quote(index["jsonPath"]["column"]), index["jsonPath"]["path"]
    if engine == "sqlite":
        return f"(json_extract({column}, {quote_string(f'$.{path}')}))"
    return f"({column}->>{quote_string(path)})"


def _create_index(table: MergedTable, index: Json, engine: str) -> str:
    keys = _index_keys(index, engine)
    kind = "UNIQUE INDEX" if index.get("unique") else "INDEX"
    sql = f"CREATE {kind} IF NOT EXISTS {quote(index['name'])} ON {quote(table.name)} ({keys})"
    if engine == "postgres" and index.get("unique") and index.get("nullsNotDistinct"):
        sql += " NULLS NOT DISTINCT"
    predicate = re.sub(r"(?i)^where\b", "", index["where"].strip()) if "where" in index else ""
    if predicate and engine != "duckdb":
        sql += f" WHERE {_expression(predicate.strip(), 'the `where` of ' + index['name'])}"
    return sql


def _duckdb_builds_index(index: Json) -> bool:
    is_per_class = index.get("unique") and _CLASS_PREDICATE.match(index.get("where", ""))
    return "jsonPath" not in index and not is_per_class


def _duckdb_builds_key(table: MergedTable, key: Json) -> bool:
    acts = "onUpdate" in key or _action(key, "onDelete") in ("CASCADE", "SET NULL")
    return not acts and key["table"] != table.name


def _foreign_key(table: MergedTable, column: str, key: Json) -> str:
    name = shorten(f"{table.name}_{column}_{key['table']}_{key['column']}_fkey")
    target = f"{quote(key['table'])} ({quote(key['column'])})"
    return f"CONSTRAINT {quote(name)} FOREIGN KEY ({quote(column)}) REFERENCES {target}"


def _action(key: Json, event: str) -> str:
    action = str(key.get(event, "NO ACTION")).upper().replace("_", " ")
    if action not in _ACTIONS:
        raise DdlError(f"{event} of the key to {key['table']} is none of {', '.join(_ACTIONS)}")
    return action


def _actions(key: Json) -> str:
    return f" ON DELETE {_action(key, 'onDelete')} ON UPDATE {_action(key, 'onUpdate')}"


def _check(check: Json) -> str:
    expression = _expression(check["expression"], f"check {check['name']}")
    return f"CONSTRAINT {quote(check['name'])} CHECK ({expression})"
