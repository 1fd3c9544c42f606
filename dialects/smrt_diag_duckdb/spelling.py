"""The repairs that DuckDB can make in place, on a table that has rows."""

import re
from dataclasses import replace
from functools import cached_property

from smrt_diag.model import (
    Column,
    Index,
    KeyKind,
    Name,
    Rule,
    SchemaObject,
    Table,
)
from smrt_diag.speller import Blocks, Fix, Lock, Manual, Repair, Speller, together
from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_duckdb.catalog import traits
from smrt_diag_duckdb.catalog.schema import DuckDBSchema
from smrt_diag_duckdb.syntax.names import mentioned_names, quote, table_key

_LOCK = Lock("the file's write lock", Blocks.READS_AND_WRITES)
_REBUILD = "Copy the rows into a new table, and swap the two by hand."
_HAS_DEPENDANTS = Manual(
    f"DuckDB cannot do this to a table that an index, foreign key or trigger depends on. {_REBUILD}"
)
_NOT_NULL_LATER = Manual(
    "DuckDB cannot make a column NOT NULL while an index, foreign key or trigger depends on its "
    "table. Add it as nullable, and SET NOT NULL while those are removed."
)
_LITERAL = re.compile(r"-?[\d.]+|true|false|(?:'[^']*')+")
_CREATED_NAME = re.compile(r'(?:"[^"]*"\.?)+')
_DECIMAL = re.compile(r"DECIMAL\((\d+),(\d+)\)")
_FIRST_STORED_BY = {
    (2, 0): re.compile(r'^CREATE (TRIGGER|SECURE VIEW|SCHEMA ".*"\.")'),
    (1, 5): re.compile(r"\bVARIANT\b|\bGEOMETRY\("),
    (1, 4): re.compile(r'^CREATE MACRO "[^(]*\([^)]*\w [A-Z]'),  # a typed parameter
}
_WIDENINGS = (
    ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT"),
    ("UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "UHUGEINT"),
    ("FLOAT", "DOUBLE"),
)


class DuckDBSpeller(Speller):
    adds_constraints = False

    def lock(self, table: Name) -> Lock:
        return _LOCK

    def qualified(self, name: Name) -> str:
        if name.schema == self.live.default_schema:
            return quote(name.name)
        path = [name.schema]
        if isinstance(self.declared, DuckDBSchema) and isinstance(self.live, DuckDBSchema):
            path = self.declared.paths.get(name.schema) or self.live.paths.get(name.schema, path)
            if fold_ascii(path[0]) == fold_ascii(self.live.catalog):  # else it is ambiguous
                path = [self.live.catalog, *path]
        return quote(*path, name.name)

    def default_value(self, expression: str) -> str:
        return expression if _LITERAL.fullmatch(expression) else f"({expression})"

    def table_statements(self, table: Table) -> list[str]:
        parts = [f"{quote(c.name)} {self.column_definition(c)}" for c in table.columns.values()]
        parts += (self.definition(index) for index in table.indexes if index.constraint)
        parts += map(self.definition, table.checks)
        parts += map(self.definition, table.foreign_keys)
        body = ",\n    ".join(parts)
        return [f"CREATE TABLE {self.qualified(table.name)} (\n    {body}\n)"]

    def create_table(self, table: Table) -> Fix:
        for key in table.foreign_keys:
            parent = self.live.tables.get(table_key(key.target))
            if parent and not _has_key(parent, key.target_columns):
                return Manual(
                    f"It refers to {self.live.display(parent.name)}, which first needs a primary "
                    "key or UNIQUE constraint on those columns; a unique index is not enough."
                )
        fix = self._too_new(*(c.type for c in table.columns.values())) or super().create_table(
            table
        )
        return fix._replace(locks=(_LOCK,)) if isinstance(fix, Repair) else fix

    def add_column(self, table: Table, column: Column) -> Fix:
        if column.generated:
            return Manual(f"DuckDB cannot add a generated column. {_REBUILD}")
        if too_new := self._too_new(column.type):
            return too_new
        if not column.not_null:
            return super().add_column(table, column)
        if table_key(table.name) in self._depended_on:
            return _NOT_NULL_LATER
        if _LITERAL.fullmatch(column.default or ""):
            return super().add_column(table, column)
        # Filling a column with anything but a literal has to be committed before it is checked.
        return together(
            super().add_column(table, replace(column, not_null=False)),
            super().set_not_null(table, column),
        )

    def set_not_null(self, table: Table, column: Column) -> Fix:
        if table_key(table.name) in self._depended_on:
            return _HAS_DEPENDANTS
        return super().set_not_null(table, column)

    def change_type(self, table: Table, column: Column, live_column: Column) -> Fix:
        if live_column.generated or not _widens(live_column.type, column.type):
            return super().change_type(table, column, live_column)
        key = table_key(table.name)
        if key in self._depended_on:
            return _HAS_DEPENDANTS
        if fold_ascii(column.name) in _constrained_columns(self.live.tables[key]):
            return Manual(f"DuckDB cannot retype a column that a constraint uses. {_REBUILD}")
        action = f"ALTER COLUMN {quote(column.name)} TYPE {column.type}"
        return Repair((self.alter(table, action),), (_LOCK,), rewrites=True)

    def add_index(self, table: Table, index: Index) -> Fix:
        if index.constraint is KeyKind.UNIQUE:  # unlike the constraint, the index suits any table
            index = replace(index, name=self._free_name(index.name), constraint=None)
        elif index.constraint and table_key(table.name) in self._depended_on:
            return _HAS_DEPENDANTS
        return super().add_index(table, index)

    def add_constraint(self, table: Table, part: Rule) -> Fix:
        if isinstance(part, Index):
            return super().add_constraint(table, part)
        return Manual(f"DuckDB cannot add this constraint to an existing table. {_REBUILD}")

    def create_object(self, declared: SchemaObject) -> Fix:
        [create] = declared.create
        if too_new := self._too_new(create):
            return too_new
        if declared.kind not in (traits.SCHEMA, traits.TRIGGER):
            create = _CREATED_NAME.sub(lambda _: self.qualified(declared.name), create, count=1)
        return Repair((create,), (_LOCK,))

    def _too_new(self, *texts: str) -> Manual | None:
        """A file keeps the format that it was created in, whichever release opens it."""
        storage = self.live.storage if isinstance(self.live, DuckDBSchema) else ()
        for release, feature in _FIRST_STORED_BY.items():
            if storage and storage < release and any(map(feature.search, texts)):
                needed = ".".join(map(str, release))
                return Manual(f"The file's format cannot hold it. Copy it into a {needed} file.")
        return None

    def _free_name(self, name: str) -> str:
        while fold_ascii(name) in self._index_names:
            name += "_"
        return name

    @cached_property
    def _index_names(self) -> set[str]:
        tables = (*self.declared.tables.values(), *self.live.tables.values())
        return {fold_ascii(i.name) for t in tables for i in t.indexes if not i.constraint}

    @cached_property
    def _depended_on(self) -> set[Name]:
        """The tables that can only gain nullable columns and defaults, now or once repaired."""
        live = self.live.tables
        found = {key for key, t in live.items() if any(not i.constraint for i in t.indexes)}
        new = (table for key, table in self.declared.tables.items() if key not in live)
        found |= {table_key(k.target) for t in (*live.values(), *new) for k in t.foreign_keys}
        for trigger in self.live.objects.values():
            if trigger.kind == traits.TRIGGER:
                used = mentioned_names(trigger.traits[traits.DEFINITION].partition(" FOR EACH ")[2])
                found |= {key for key in live if key.name in used}
        return found


def _has_key(table: Table, columns: tuple[str, ...]) -> bool:
    wanted = list(map(fold_ascii, columns))
    keys = (index.keys for index in table.indexes if index.constraint)
    return any([fold_ascii(part.column or "") for part in key] == wanted for key in keys)


def _constrained_columns(table: Table) -> set[str]:
    names = [key.column or "" for index in table.indexes for key in index.keys]
    names += [name for key in table.foreign_keys for name in key.columns]
    expressions = [check.expression for check in table.checks]
    expressions += [column.generated or "" for column in table.columns.values()]
    return mentioned_names(" ".join(expressions)).union(map(fold_ascii, names))


def _widens(old: str, new: str) -> bool:
    if (before := _DECIMAL.fullmatch(old)) and (after := _DECIMAL.fullmatch(new)):
        more_digits, more_decimals = (int(after[part]) - int(before[part]) for part in (1, 2))
        return more_digits >= more_decimals >= 0
    if old.startswith("ENUM(") and old.endswith(")"):
        return new.startswith(f"{old[:-1]}, ") and new.endswith(")")
    return any(old in chain and new in chain[chain.index(old) :] for chain in _WIDENINGS)
