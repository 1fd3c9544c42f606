"""Putting a table together from its stored text, with what SQLite implies filled in."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import TypeVar

from smrt_diag.model import (
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    IndexKey,
    KeyKind,
    Name,
    Numbering,
    NumberingKind,
    Table,
    Trait,
)
from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_sqlite.syntax.clauses import BINARY, Item, read_index_body, read_item
from smrt_diag_sqlite.syntax.lexer import LEXER, MAIN, Cursor, Entry

Rule = TypeVar("Rule", CheckConstraint, ForeignKey)

MODULE = Trait("virtual table module")
STRICT = Trait("STRICT")
WITHOUT_ROWID = Trait("WITHOUT ROWID")


class TableReader:
    """Reads each distinct definition once, so tables share the parts that they have in common."""

    def __init__(self) -> None:
        self._item = cache(read_item)
        self._index_body = cache(read_index_body)

    def read(self, entry: Entry, indexes: Iterable[Entry]) -> Table:
        table = Table(Name(MAIN, entry.name), sql=entry.sql)
        body = entry.body
        if entry.is_virtual:
            table.traits[MODULE] = Cursor(body).text(1)
            return table
        texts, end = LEXER.list_items(body, 0)
        options = LEXER.tokens(body[end:].lower())
        for trait, word in ((STRICT, "strict"), (WITHOUT_ROWID, "without")):
            if word in options:
                table.traits[trait] = trait.label
        items = [self._item(text.strip(" \t\r\n")) for text in texts]
        for item in items:
            if item.column:
                table.columns[fold_ascii(item.column.name)] = item.column
            table.checks += item.checks
            table.foreign_keys += item.foreign_keys
        table.checks = _distinct(table.checks, lambda check: check.expression)
        table.foreign_keys = _distinct(table.foreign_keys, _key_parts)
        for item in items:
            for index in item.indexes:
                _add_key(table, index, item)
        for stored in sorted(indexes):
            keys, where = self._index_body(stored.body)
            unique = stored.sql.startswith("CREATE UNIQUE")
            table.indexes.append(Index(stored.name, _resolved(keys, table), unique, where=where))
        return table


def _distinct(rules: list[Rule], identity: Callable[[Rule], object]) -> list[Rule]:
    """Rebuilding a table from its reflection, as Alembic does, can state a constraint twice."""
    return list({identity(rule): rule for rule in rules}.values()) if len(rules) > 1 else rules


def _key_parts(key: ForeignKey) -> object:
    return key.columns, key.target, key.target_columns, key.on_delete, key.on_update, key.deferral


def primary_key(table: Table) -> Index | None:
    return next((index for index in table.indexes if index.constraint is KeyKind.PRIMARY), None)


def affinity(name: str, *, strict: bool = False) -> str:
    """Return the affinity that SQLite derives from a type's name, in upper case."""
    if "INT" in name:
        return "INTEGER"
    if any(part in name for part in ("CHAR", "CLOB", "TEXT")):
        return "TEXT"
    if not name or "BLOB" in name or (name == "ANY" and strict):
        return "BLOB"
    return "REAL" if any(part in name for part in ("REAL", "FLOA", "DOUB")) else "NUMERIC"


def _resolved(keys: tuple[IndexKey, ...], table: Table) -> tuple[IndexKey, ...]:
    """Leave out a collation that the key would have anyway."""
    resolved = []
    for key in keys:
        if key.options:
            column = table.columns.get(fold_ascii(key.column or ""))
            own = f"COLLATE {(column and column.collation) or BINARY} "
            if (column or "collate" not in str(key.expression).lower()) and (
                f"{key.options} ".startswith(own)
            ):
                key = key._replace(options=key.options[len(own) :])
        resolved.append(key)
    return tuple(resolved)


def _add_key(table: Table, declared: Index, item: Item) -> None:
    index = replace(declared, keys=_resolved(declared.keys, table))
    if index.constraint is KeyKind.PRIMARY:
        _apply_primary_key(table, index, item)
    # SQLite keeps one index for constraints that differ only in order.
    twin = next((other for other in table.indexes if _identity(other) == _identity(index)), None)
    if twin is None:
        table.indexes.append(index)
    elif index.constraint is KeyKind.PRIMARY:
        index.on_conflict = index.on_conflict or twin.on_conflict
        table.indexes[table.indexes.index(twin)] = index
    else:
        twin.on_conflict = twin.on_conflict or index.on_conflict


def _identity(index: Index) -> list[tuple[str, str]]:
    return [
        (fold_ascii(k.column or ""), k.options.removesuffix("DESC").strip()) for k in index.keys
    ]


def _apply_primary_key(table: Table, index: Index, item: Item) -> None:
    names = [fold_ascii(key.column or "") for key in index.keys]
    for name in table.columns.keys() & names:
        column = table.columns[name]
        # "INTEGER PRIMARY KEY DESC" on the column is no alias, for the sake of old files.
        quirk = item.column and index.keys[0].options
        if column.type == "INTEGER" and len(names) == 1 and not quirk and _has_rowid(table):
            kind = NumberingKind.AUTOINCREMENT if item.autoincrement else NumberingKind.ROWID
            # It takes the next number in place of NULL, whatever its default and NOT NULL say.
            table.columns[name] = Column(column.name, column.type, True, numbering=Numbering(kind))
            index.keys = (IndexKey(column.name),)
        elif table.traits:  # either option makes the key's columns NOT NULL
            table.columns[name] = replace(column, not_null=True)


def _has_rowid(table: Table) -> bool:
    return WITHOUT_ROWID not in table.traits
