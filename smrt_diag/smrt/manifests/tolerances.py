"""The differences from a manifest that s-m-r-t itself leaves in healthy databases."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from functools import lru_cache

from smrt_diag.change import Change, PartKind
from smrt_diag.model import Aspect, Column, ForeignKey, Index, IndexKey, Table
from smrt_diag.smrt.manifests.ddl import abstract_type, describe_index
from smrt_diag.smrt.manifests.fields import options
from smrt_diag.smrt.manifests.indexes import add_derived_indexes, declared_indexes
from smrt_diag.smrt.manifests.naming import column_name
from smrt_diag.smrt.manifests.records import Json, MergedTable
from smrt_diag.text.sql_tokens import unquote

_NULLS_NOT_DISTINCT_SINCE = (15,)  # PostgreSQL's version

_FAMILIES = {
    "INTEGER": r"(TINY|SMALL|BIG)?INT(EGER|[248])?",
    "REAL": r"(REAL|FLOAT|DOUBLE|DECIMAL|NUMERIC|NUMBER).*",
    "TEXT": r"(TEXT|CLOB|STRING|VARCHAR|CHAR).*",
    "TIMESTAMP": r"DATETIME|TIMESTAMP( WITHOUT TIME ZONE)?",
    "TIMESTAMPTZ": r"TIMESTAMPTZ|TIMESTAMP WITH TIME ZONE",
    "JSON": r"JSONB?",
    "BLOB": r"(BLOB|BINARY|BYTEA).*",
}
_SINGLE_PRECISION = ("REAL", "FLOAT4")

_NOW = re.compile(
    r"(?i)current_timestamp(\(\))?|(now|transaction_timestamp)\(\)|localtimestamp|datetime\('now'\)"
)
_VALUE = r"(?P<value>(?:'[^']*+')++|[-+]?[\w.]++)"
_LITERAL = re.compile(
    rf"(?i)(?:\s|\(|cast\s*\()*+{_VALUE}(?:\s|\)|(?:::|as\s)\s*[a-z][\w ]*+(?:\([\d, ]*\))?)*+"
)
_BOOLEANS = {
    **dict.fromkeys(("true", "t", "1", "yes", "on"), True),
    **dict.fromkeys(("false", "f", "0", "no", "off"), False),
}


def align(
    merged: MergedTable, declared: Table, live: Table | None, version: tuple[int, ...]
) -> tuple[Table, list[Change]]:
    """Return a copy of `declared` in the live table's form wherever s-m-r-t counts the two as one.

    Also returns a note for each such difference that a user should know of. Aligning before the
    comparison leaves any other difference in the same part exact.
    """
    aligned = replace(declared, indexes=list(declared.indexes))
    notes = []
    if live:
        aligned.columns = declared.columns | _with_live_defaults(merged, declared, live)
    for position, index in enumerate(declared.indexes):
        if not index.nulls_not_distinct:
            continue
        plain = replace(index, nulls_not_distinct=False)
        if version < _NULLS_NOT_DISTINCT_SINCE:
            aligned.indexes[position] = plain
        elif live and (twin := _plain_twin(index, live)):
            aligned.indexes[position] = plain
            note = Change(
                PartKind.INDEX,
                merged.name,
                index.name,
                declared=plain,
                live=twin,
                declared_table=aligned,
                live_table=live,
                aspect=Aspect.DEFINITION,
                expected="UNIQUE, NULLS NOT DISTINCT",
                actual="UNIQUE",
                drift=False,
                note="s-m-r-t keeps a plain unique index; rows with a NULL in the key can repeat.",
            )
            notes.append(note)
    return aligned, notes


def _with_live_defaults(merged: MergedTable, declared: Table, live: Table) -> dict[str, Column]:
    """Return the columns whose live default is another text for the same value, with that text."""
    columns = {}
    for key, column in declared.columns.items():
        live_default = live.columns[key].default if key in live.columns else None
        if column.default and live_default and column.default != live_default:
            kind = abstract_type(merged.columns.get(column.name, {"type": ""}))
            if _same_default(column.default, live_default, kind):
                columns[key] = replace(column, default=live_default)
    return columns


def excuse(change: Change, table: MergedTable, engine: str) -> str | None:
    """Say why a difference in a declared table is not drift, if it is not."""
    declared, live = change.declared, change.live
    if isinstance(declared, Column) and isinstance(live, Column):
        column = table.columns.get(declared.name, {})
        if change.aspect is Aspect.TYPE:
            return _type_excuse(_family(declared.type), live.type, column, engine)
        if change.aspect is Aspect.DEFAULT and declared.default is None:
            return "s-m-r-t leaves a default that the manifest does not declare."
        if change.aspect is Aspect.NOT_NULL and column.get("primaryKey"):
            return "s-m-r-t does not change the nullability of a primary key."
    elif isinstance(live, Column):
        if live.name.startswith("_sync_") and not live.not_null:
            return "Newer releases of s-m-r-t add this column."
    elif change.aspect is Aspect.NAME:
        return "s-m-r-t accepts the same definition under any name."
    elif declared is None and isinstance(live, ForeignKey) and len(live.columns) == 1:
        return _extra_key_excuse(live, table, engine)
    elif declared is None and isinstance(live, Index) and _is_derived(live, table):
        return "Newer releases of s-m-r-t derive this index for a class without a `schema` block."
    elif live is None and isinstance(declared, Index) and _is_implied_ordering(declared, table):
        return "Not every release and build of s-m-r-t adds this index, and no source asks for it."
    return None


def _is_derived(live: Index, table: MergedTable) -> bool:
    """Say whether s-m-r-t would add this index itself, though no manifest lists it."""
    if all("schema" in member.entry for member in table.objects):
        return False
    completed = replace(table, indexes=list(table.indexes))
    add_derived_indexes(completed)
    columns = [key.column for key in live.keys]
    return any(
        (index["name"], index["columns"], index.get("unique", False))
        == (live.name, columns, live.unique)
        for index in completed.indexes[len(table.indexes) :]
    )


def _is_implied_ordering(declared: Index, table: MergedTable) -> bool:
    """Say whether a scan added an index only because lists are ordered by `created_at`."""
    if any(member.manifest.path for member in table.objects):
        return False
    asked_for = {index["name"] for index in declared_indexes(table)}
    return (
        not declared.unique
        and declared.keys[-1].column == "created_at"
        and declared.name not in asked_for
    )


def _extra_key_excuse(live: ForeignKey, table: MergedTable, engine: str) -> str | None:
    """Say why a live foreign key on one column is expected, though the DDL lacks it."""
    (name,) = live.columns
    key = table.columns.get(name, {}).get("foreignKey")
    if key:
        is_declared = key["table"] == live.target.name and engine in key.get("engines", (engine,))
        if is_declared and engine == "duckdb":
            return "The manifest declares this key, with actions that DuckDB does not have."
        return None
    if _is_foreign_key_field(table, name):
        return "The field is a foreign key, to a class that is not installed here."
    return None


def _is_foreign_key_field(table: MergedTable, column: str) -> bool:
    return any(
        column_name(name) == column
        and field["type"] == "foreignKey"
        and options(field).get("constraint") is not False
        for member in table.objects
        for name, field in member.fields.items()
    )


def _plain_twin(index: Index, live: Table) -> Index | None:
    """Return the live unique index on the same keys, unless one has NULLS NOT DISTINCT too."""
    twins = [other for other in live.indexes if other.unique and other.keys == index.keys]
    if not twins or any(twin.nulls_not_distinct for twin in twins):
        return None
    return twins[0]


def _bare_type(name: str) -> str:
    return " ".join(re.sub(r"\([\d\s,]*\)", " ", name).upper().split())


def _family(type_name: str) -> str:
    """Return the name under which s-m-r-t takes several types for one."""
    name = _bare_type(type_name)
    matching = (family for family, names in _FAMILIES.items() if re.fullmatch(names, name))
    return name if name.endswith("]") else next(matching, name)


def _type_excuse(expected: str, live_type: str, column: Json, engine: str) -> str | None:
    actual = _family(live_type)
    if engine == "postgres" and (expected == "JSON" or _bare_type(live_type) in _SINGLE_PRECISION):
        return None  # s-m-r-t converts these
    if expected == actual:
        return "s-m-r-t accepts any width or spelling of this type."
    is_reference = column.get("primaryKey") or column.keys() & {"foreignKey", "referenceKind"}
    if {expected, actual} == {"UUID", "TEXT"} and is_reference:
        return "s-m-r-t accepts ids and references as either UUID or text."
    if {expected, actual} == {"JSON", "TEXT"}:
        return "s-m-r-t accepts JSON and text for each other."
    return None


@lru_cache(maxsize=4096)
def _same_default(declared: str, live: str, kind: str) -> bool:
    meaning = _default_meaning(declared, kind)
    return meaning is not None and meaning == _default_meaning(live, kind)


def _default_meaning(sql: str, kind: str) -> object:
    """Return a default's value for a column of an abstract type, or None if it is no literal."""
    if _NOW.fullmatch(sql) or _NOW.fullmatch(sql.removeprefix("(").removesuffix(")")):
        return _NOW
    literal = _LITERAL.fullmatch(sql)
    if not literal:
        return None
    token = literal["value"]
    text = unquote(token)
    is_quoted = token != text
    if kind == "BOOLEAN":
        return _BOOLEANS.get(text.lower())
    with suppress(InvalidOperation, ValueError, RecursionError):
        if kind in ("INTEGER", "REAL"):
            return Decimal(text) + 0  # the sum refuses a signalling NaN, as == would later
        if kind == "JSON" and is_quoted:
            return json.dumps(json.loads(text), sort_keys=True)
        return text if is_quoted or Decimal(text).is_finite() else None
    return None


def omitted_index(index: Json, table: Table, engine_title: str) -> Change:
    """Return the note for a manifest's index that the engine cannot build."""
    keys = tuple(IndexKey(name) for name in index.get("columns", ()))
    return Change(
        PartKind.INDEX,
        table.name.name,
        index["name"],
        Index(index["name"], keys, index.get("unique", False), where=index.get("where")),
        declared_table=table,
        expected=describe_index(index),
        drift=False,
        note=f"{engine_title} cannot build this index.",
    )
