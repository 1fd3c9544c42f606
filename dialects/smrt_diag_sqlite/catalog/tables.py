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
_OPTIONS = {STRICT: "strict", WITHOUT_ROWID: "without", Trait("RANDOM ROWID"): "random"}


class TableReader:
    """Reads each distinct definition once, so tables share the parts that they have in common."""

    def __init__(self) -> None:
        self._item = cache(read_item)
        self._index_body = cache(read_index_body)

    def read(self, entry: Entry, indexes: Iterable[Entry]) -> Table:
        """Return the table that a catalog entry and those of its indexes define."""
        table = Table(Name(MAIN, entry.name), sql=entry.sql)
        body = entry.body
        if entry.is_virtual:
            table.traits[MODULE] = Cursor(body).text(1)
            return table
        texts, end = LEXER.list_items(body, 0)
        options = LEXER.tokens(body[end:].lower())
        for trait, word in _OPTIONS.items():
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
            keys = _without_implied_collations(keys, table)
            table.indexes.append(Index(stored.name, keys, stored.is_unique_index, where=where))
        return table


def _distinct(rules: list[Rule], identity: Callable[[Rule], object]) -> list[Rule]:
    """Keep one of each rule. Rebuilding a table, as Alembic does, can state one twice."""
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


def _without_implied_collations(keys: tuple[IndexKey, ...], table: Table) -> tuple[IndexKey, ...]:
    """Leave out a collation that the key would have anyway."""
    return tuple(_without_implied_collation(key, table) if key.options else key for key in keys)


def _without_implied_collation(key: IndexKey, table: Table) -> IndexKey:
    column = table.columns.get(fold_ascii(key.column or ""))
    if column is None and "collate" in str(key.expression).lower():
        return key  # the expression's own collation is not worked out
    collation = column.collation if column and column.collation else BINARY
    implied = f"COLLATE {collation} "
    if f"{key.options} ".startswith(implied):
        return key._replace(options=key.options[len(implied) :])
    return key


def _add_key(table: Table, declared: Index, item: Item) -> None:
    """Add the index of a PRIMARY KEY or UNIQUE constraint, which `item` declares."""
    index = replace(declared, keys=_without_implied_collations(declared.keys, table))
    if index.constraint is KeyKind.PRIMARY:
        _apply_primary_key(table, index, item)
    # SQLite keeps one index for constraints that differ only in order.
    twin = next(
        (other for other in table.indexes if _unordered_keys(other) == _unordered_keys(index)), None
    )
    if twin is None:
        table.indexes.append(index)
    elif index.constraint is KeyKind.PRIMARY:
        index.on_conflict = index.on_conflict or twin.on_conflict
        table.indexes[table.indexes.index(twin)] = index
    else:
        twin.on_conflict = twin.on_conflict or index.on_conflict


def _unordered_keys(index: Index) -> list[tuple[str, str]]:
    """Return each key's column and collation, without its direction."""
    return [
        (fold_ascii(k.column or ""), k.options.removesuffix("DESC").strip()) for k in index.keys
    ]


def _apply_primary_key(table: Table, index: Index, item: Item) -> None:
    """Give the key's columns what SQLite implies for them."""
    if _is_rowid_alias(table, index, item):
        name = fold_ascii(index.keys[0].column or "")
        column = table.columns[name]
        kind = NumberingKind.AUTOINCREMENT if item.autoincrement else NumberingKind.ROWID
        # It takes the next number in place of NULL, whatever its default and NOT NULL say.
        table.columns[name] = Column(column.name, column.type, True, numbering=Numbering(kind))
        index.keys = (IndexKey(column.name),)
    elif STRICT in table.traits or WITHOUT_ROWID in table.traits:
        names = [fold_ascii(key.column or "") for key in index.keys]
        for name in table.columns.keys() & names:
            table.columns[name] = replace(table.columns[name], not_null=True)


def _is_rowid_alias(table: Table, index: Index, item: Item) -> bool:
    """Say whether a primary key is one INTEGER column that stands for the rowid."""
    if len(index.keys) != 1 or WITHOUT_ROWID in table.traits:
        return False
    [key] = index.keys
    if item.column and key.options:  # "PRIMARY KEY DESC" on the column is none, for old files' sake
        return False
    column = table.columns.get(fold_ascii(key.column or ""))
    return column is not None and column.type == "INTEGER"
