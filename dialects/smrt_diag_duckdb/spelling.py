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
from smrt_diag.speller import Fix, Manual, Repair, Speller, together
from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_duckdb.catalog import traits
from smrt_diag_duckdb.catalog.schema import DuckDBSchema
from smrt_diag_duckdb.syntax.names import mentioned_names, quote, table_key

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
        if too_new := self._too_new(*(column.type for column in table.columns.values())):
            return too_new
        return super().create_table(table)

    def add_column(self, table: Table, column: Column) -> Fix:
        if column.generated:
            return Manual(f"DuckDB cannot add a generated column. {_REBUILD}")
        if too_new := self._too_new(column.type):
            return too_new
        if not column.not_null:
            return super().add_column(table, column)
        if table_key(table.name) in self._depended_on:
            return _NOT_NULL_LATER
        # DuckDB 1 takes no constraint in ADD COLUMN. And filling a column with anything but a
        # literal has to be committed before it is checked.
        if self._storage >= (2, 0) and _LITERAL.fullmatch(column.default or ""):
            return super().add_column(table, column)
        return together(
            super().add_column(table, replace(column, not_null=False)),
            super().set_not_null(table, column),
        )

    def set_default(self, table: Table, column: Column) -> Fix:
        if "nextval" in mentioned_names(column.default or ""):
            return Manual(
                "Its sequence may repeat values that rows have, and DuckDB cannot move one. "
                "Create it with a START past them, then set the default."
            )
        return super().set_default(table, column)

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
        return Repair((self.alter(table, action),))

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
        return Repair((create,))

    @property
    def _storage(self) -> tuple[int, ...]:
        """The oldest release that can open the live file, and so that the app may be using."""
        return self.live.storage if isinstance(self.live, DuckDBSchema) else ()

    def _too_new(self, *texts: str) -> Manual | None:
        """Refuse types or statements that the live file's format cannot hold.

        A file keeps the format that it was created in, whichever release opens it.
        """
        for release, feature in _FIRST_STORED_BY.items():
            if self._storage and self._storage < release and any(map(feature.search, texts)):
                needed = ".".join(map(str, release))
                return Manual(f"The file's format cannot hold it. Copy it into a {needed} file.")
        return None

    def _free_name(self, name: str) -> str:
        """Return a name like this one that no index has, on either side."""
        while fold_ascii(name) in self._index_names:
            name += "_"
        return name

    @cached_property
    def _index_names(self) -> set[str]:
        tables = [*self.declared.tables.values(), *self.live.tables.values()]
        return {fold_ascii(index.name) for table in tables for index in _plain_indexes(table)}

    @cached_property
    def _depended_on(self) -> set[Name]:
        """The tables that an index, foreign key or trigger depends on, now or once repaired.

        DuckDB lets them gain only nullable columns and defaults.
        """
        live = self.live.tables
        found = {key for key, table in live.items() if _plain_indexes(table)}
        new_tables = [table for key, table in self.declared.tables.items() if key not in live]
        for table in [*live.values(), *new_tables]:
            found.update(table_key(key.target) for key in table.foreign_keys)
        for trigger in self.live.objects.values():
            if trigger.kind == traits.TRIGGER:
                _, _, action = trigger.traits[traits.DEFINITION].partition(" FOR EACH ")
                used = mentioned_names(action)
                found.update(key for key in live if key.name in used)
        return found


def _plain_indexes(table: Table) -> list[Index]:
    """Return the indexes that CREATE INDEX made, as against those of constraints."""
    return [index for index in table.indexes if not index.constraint]


def _has_key(table: Table, columns: tuple[str, ...]) -> bool:
    """Say whether a primary key or UNIQUE constraint has these columns, in this order."""
    wanted = list(map(fold_ascii, columns))
    keys = (index.keys for index in table.indexes if index.constraint)
    return any([fold_ascii(part.column or "") for part in key] == wanted for key in keys)


def _constrained_columns(table: Table) -> set[str]:
    """Return the folded names that a key, a CHECK or a generated column uses."""
    names = [key.column or "" for index in table.indexes for key in index.keys]
    names += [name for key in table.foreign_keys for name in key.columns]
    expressions = [check.expression for check in table.checks]
    expressions += [column.generated or "" for column in table.columns.values()]
    return mentioned_names(" ".join(expressions)).union(map(fold_ascii, names))


def _widens(old: str, new: str) -> bool:
    """Say whether the type `new` holds every value of `old` unchanged."""
    if (before := _DECIMAL.fullmatch(old)) and (after := _DECIMAL.fullmatch(new)):
        more_digits, more_decimals = (int(after[part]) - int(before[part]) for part in (1, 2))
        return more_digits >= more_decimals >= 0
    if old.startswith("ENUM(") and old.endswith(")"):
        return new.startswith(f"{old[:-1]}, ") and new.endswith(")")
    return any(old in chain and new in chain[chain.index(old) :] for chain in _WIDENINGS)
