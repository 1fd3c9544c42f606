"""Which changes of a column's type lose no value, and what stops the server from making them."""

import re
from typing import NamedTuple

from smrt_diag.model import Mention, Name, Table
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.assembly import sql_traits
from smrt_diag_postgres.catalog.model import PostgresSchema
from smrt_diag_postgres.syntax.clauses import without_modifier
from smrt_diag_postgres.syntax.names import mentions_in, qualified, words_in

_DIGITS = {"smallint": 5, "integer": 10, "bigint": 19}
_STRINGS = ("character varying", "text")
_WIDER_TYPES = {
    "smallint": ("integer", "bigint", "real", "double precision"),
    "integer": ("bigint", "double precision"),
    "real": ("double precision",),
    "cidr": ("inet",),
    "uuid": ("text",),
}
_FINEST_PRECISION = 6


class Widening(NamedTuple):
    rewrites: bool
    keeps_operators: bool  # keys, checks and indexes on the column mean what they did


def widening(old: str, new: str) -> Widening | None:
    """Return how `old` converts to `new`, or None if a value could be lost or refused."""
    if old.endswith("[]") and new.endswith("[]"):
        return widening(old[:-2], new[:-2]) and Widening(True, False)
    old_base, new_base = without_modifier(old), without_modifier(new)
    old_size, new_size = _modifiers(old), _modifiers(new)
    if (old_base in _STRINGS and new_base in _STRINGS) or old_base == new_base == "bit varying":
        return Widening(False, True) if not new_size or [] < old_size <= new_size else None
    if old_base == new_base and old_base.startswith("time"):
        precisions = [size[0] if size else _FINEST_PRECISION for size in (old_size, new_size)]
        return Widening(False, True) if precisions[0] <= precisions[1] else None
    if new_base == "numeric" and (old_base == "numeric" or old_base in _DIGITS):
        return _to_numeric([_DIGITS[old], 0] if old in _DIGITS else old_size, new_size, old_base)
    return Widening(True, new in _DIGITS) if new in _WIDER_TYPES.get(old, ()) else None


def _modifiers(type_text: str) -> list[int]:
    return [int(number) for number in re.findall(r"(?<=[(,])-?\d+(?=[,)])", type_text)]


def _to_numeric(old: list[int], new: list[int], old_base: str) -> Widening | None:
    if new and not (
        len(old) == len(new) == 2 and new[1] >= old[1] and new[0] - new[1] >= old[0] - old[1]
    ):
        return None
    is_numeric = old_base == "numeric"
    return Widening(not is_numeric or (bool(new) and new[1] != old[1]), is_numeric)


def obstacle(live: PostgresSchema, name: Name, column: str, change: Widening) -> str | None:
    """Name something that depends on a live column in a way that blocks the change."""
    for table in live.family(name):
        if found := _table_obstacle(live, table, column, change):
            return found
        for item in live.objects.values():
            texts = [text for _, text in sql_traits(item)]
            reads = item.table == table.name or any(
                Mention(table.name) in mentions_in(t) for t in texts
            )
            if reads and any(column in words_in(text) for text in texts):
                return f"the {item.kind} {item.name.name}"
    return None


def _table_obstacle(
    live: PostgresSchema, table: Table, column: str, change: Widening
) -> str | None:
    if column in words_in(table.traits.get(traits.PARTITION_KEY, "")):
        return "the partition key"
    if table.name in live.typed_tables:
        return "the table's OF type"
    if traits.SERVER in table.traits:
        return "a foreign table"
    for other in table.columns.values():
        if column in words_in(other.generated or ""):
            return f"the generated column {other.name}"
    if user := row_type_user(live, table.name):
        return user
    return None if change.keeps_operators else _rule_obstacle(live, table, column)


def row_type_user(live: PostgresSchema, table: Name) -> str | None:
    """Name a column that stores a table's rows, which keeps the table from being rewritten."""
    user = live.type_users().get(qualified(table))
    return user and f"a column of {live.display(user)}"


def _rule_obstacle(live: PostgresSchema, table: Table, column: str) -> str | None:
    for owner in live.tables.values():
        for key in owner.foreign_keys:
            is_source = owner is table and column in key.columns
            if is_source or (key.target == table.name and column in key.target_columns):
                return f"the foreign key {key.name}"
    for check in table.checks:
        if column in words_in(check.expression):
            return f"the check {check.name}"
    for index in table.indexes:
        texts = [index.where or "", *(key.expression or "" for key in index.keys)]
        is_special = any(
            key.column == column and (key.options or index.method) for key in index.keys
        )
        if is_special or any(column in words_in(text) for text in texts):
            return f"the index {index.name}"
    return "its identity" if column in table.columns and table.columns[column].numbering else None
