"""SQL for what SQLite can add in place to a table that has rows."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from smrt_diag.change import Change
from smrt_diag.dialect import Dialect
from smrt_diag.model import (
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    KeyKind,
    Name,
    Rule,
    Schema,
    SchemaObject,
    Table,
)
from smrt_diag.speller import (
    Fix,
    Manual,
    Repair,
    Speller,
    Transaction,
    conflict_clause,
)
from smrt_diag.text.sql_tokens import fold_ascii, quote_string, unquote
from smrt_diag_sqlite.catalog.schema import ACTION
from smrt_diag_sqlite.catalog.tables import MODULE, STRICT, primary_key
from smrt_diag_sqlite.catalog.virtual import Module
from smrt_diag_sqlite.syntax.clauses import CLOCK_WORDS
from smrt_diag_sqlite.syntax.lexer import LEXER, MAIN, without_trailing_comment

_STRICT_TYPES = ("INT", "INTEGER", "REAL", "TEXT", "BLOB", "ANY")
_VIRTUAL = Manual("The live table is virtual, and SQLite cannot alter one. Recreate it by hand.")
_UNINDEXED_ROWS = Manual(
    "It keeps a full-text index that cannot simply be rebuilt, and writes to rows that are not in "
    "that index would corrupt it. Index the existing rows and create the triggers by hand."
)
# A trigger with any of these indexes only some rows, or other values than the table holds.
_SELECTIVE = re.compile(r"\b(?:when|select|case)\b|\|\||\bvalues \( [^;)]*\(")


def _rebuild(limit: str) -> Manual:
    return Manual(f"SQLite cannot {limit}. Rebuild the table by hand.")


class SqliteSpeller(Speller):
    adds_constraints = False
    transaction = Transaction("SAVEPOINT repair", "RELEASE repair", nests=True)

    def __init__(self, dialect: Dialect, declared: Schema, live: Schema) -> None:
        super().__init__(dialect, declared, live)
        self._added: defaultdict[Name, set[str]] = defaultdict(set)  # columns, by table
        # The constraints that came with those columns, and so need no statement of their own.
        self._inline: defaultdict[Name, list[CheckConstraint | ForeignKey]] = defaultdict(list)
        self._rebuilt: set[Name] = set()  # the full-text tables that a repair fills

    def default_value(self, expression: str) -> str:
        return expression if _is_one_value(expression) else f"({expression})"

    def table_statements(self, table: Table) -> list[str]:
        assert table.sql is not None
        return [without_trailing_comment(table.sql)]

    def create_table(self, table: Table) -> Fix:
        fix = super().create_table(table)
        if isinstance(fix, Manual):
            return fix
        statements = list(fix.statements)
        if self.content_of(table) in self._live_relations and not self._is_selective(table):
            statements += self._rebuild_index(table)
        return Repair(tuple(statements))

    def create_object(self, declared: SchemaObject) -> Fix:
        """Create a view or trigger. A full-text index must hold the rows that a trigger removes."""
        statements = list(declared.create)
        if declared.table and self.dialect.key(declared.table) in self._live_relations:
            for index in self._indexes_kept_by(declared):
                if self.content_of(index) is None or self._is_selective(index):
                    return _UNINDEXED_ROWS
                statements = self._rebuild_index(index) + statements
        return Repair(tuple(statements))

    def content_of(self, table: Table) -> Name | None:
        content = _content_option(table)
        return Name(MAIN, fold_ascii(content)) if content else None

    def _indexes_kept_by(self, trigger: SchemaObject) -> list[Table]:
        """Return the full-text tables that a trigger writes, if they keep no copy of the text."""
        words = set(map(unquote, _action_tokens(trigger)))
        return [table for key, table in self._indexes_without_text.items() if key.name in words]

    @cached_property
    def _indexes_without_text(self) -> dict[Name, Table]:
        tables = self.live.tables | self.declared.tables
        return {key: table for key, table in tables.items() if _content_option(table) is not None}

    @cached_property
    def _live_relations(self) -> set[Name]:
        return {*self.live.tables, *(key.name for key in self.live.objects)}

    def _is_selective(self, index: Table) -> bool:
        """Say whether its triggers fill a full-text table with other text than a rebuild would."""
        return any(
            _SELECTIVE.search(" ".join(_action_tokens(trigger)))
            for trigger in self.declared.objects.values()
            if index in self._indexes_kept_by(trigger)
        )

    def _rebuild_index(self, index: Table) -> list[str]:
        if index.name in self._rebuilt:
            return []
        self._rebuilt.add(index.name)
        name = self.quote(index.name.name)
        return [f"INSERT INTO {name} ({name}) VALUES ('rebuild')"]

    def done_condition(self, change: Change) -> str | None:
        part, table = change.declared, change.declared_table
        table_name = quote_string(table.name.name) if table else ""
        if isinstance(part, Column):
            return _has_row(f"pragma_table_xinfo({table_name})", part.name)
        if isinstance(part, Index) and part.constraint:  # elsewhere it has no name of its own
            if _has_key_on_same_columns(change.live_table, part):
                return None
            columns = quote_string(",".join(key.column or "" for key in part.keys))
            return (
                f"EXISTS (SELECT 1 FROM pragma_index_list({table_name}) AS i "
                'WHERE i."unique" AND NOT i.partial AND (SELECT group_concat(name) '
                f"FROM pragma_index_info(i.name)) = {columns} COLLATE NOCASE)"
            )
        if isinstance(part, Index):
            return _has_row("sqlite_master", part.name)
        if isinstance(part, Table | SchemaObject):
            is_trigger = "=" if change.kind == "trigger" else "<>"  # they have names of their own
            return _has_row("sqlite_master", part.name.name, f" AND type {is_trigger} 'trigger'")
        return None

    def add_column(self, table: Table, column: Column) -> Fix:
        """Add a column with its foreign key and CHECKs, which SQLite cannot add afterwards."""
        name = fold_ascii(column.name)
        keys = [k for k in table.foreign_keys if list(map(fold_ascii, k.columns)) == [name]]
        if refusal := self._why_not_addable(table, column, keys):
            return refusal
        self._added[table.name].add(name)
        checks = [
            check
            for check in table.checks
            if name in _columns_in(check.expression, table)
            and not self._lacks_columns(check.expression, table)
        ]
        inline: list[CheckConstraint | ForeignKey] = [*checks, *keys]
        self._inline[table.name] += inline
        clauses = (self.column_definition(column), *map(self._column_constraint, inline))
        definition = " ".join(filter(None, (self.quote(column.name), *clauses)))
        return Repair((self.alter(table, f"ADD COLUMN {definition}"),))

    def set_default(self, table: Table, column: Column) -> Fix:
        return _rebuild("change a column's default in place")

    def set_not_null(self, table: Table, column: Column) -> Fix:
        return _rebuild("make a column NOT NULL in place")

    def change_type(self, table: Table, column: Column, live_column: Column) -> Fix:
        return _rebuild("change a column's type in place")

    def add_index(self, table: Table, index: Index) -> Fix:
        if MODULE in self._live(table).traits:
            return _VIRTUAL
        if index.constraint is KeyKind.PRIMARY:
            return _rebuild("add a primary key in place")
        if index.on_conflict:
            return _rebuild(f"add a constraint with {conflict_clause(index.on_conflict)} in place")
        if index.constraint:
            index = replace(index, name=self._free_index_name(table, index))
        return Repair((self.index_statement(table, index),))

    def add_constraint(self, table: Table, part: Rule) -> Fix:
        if isinstance(part, Index):
            return self.add_index(table, part)
        if part in self._inline[table.name]:
            return Repair(())
        kind = "CHECK" if isinstance(part, CheckConstraint) else "foreign key"
        return _rebuild(f"add a {kind} in place")

    def _live(self, table: Table) -> Table:
        return self.live.tables[self.dialect.key(table.name)]

    def _why_not_addable(
        self, table: Table, column: Column, keys: list[ForeignKey]
    ) -> Manual | None:
        """Return what stops ADD COLUMN for a column with these foreign keys, if anything does."""
        name, live, key = fold_ascii(column.name), self._live(table), primary_key(table)
        if MODULE in live.traits:
            return _VIRTUAL
        if key and any(fold_ascii(part.column or "") == name for part in key.keys):
            return _rebuild("add a column to the primary key")
        if table.columns[name].not_null and not column.not_null:
            return _rebuild("add a NOT NULL column without a default")
        if column.stored:
            return _rebuild("add a STORED generated column to a table that has rows")
        if column.default and not _is_constant(column.default):
            return _rebuild("add a column whose default is not constant to a table that has rows")
        if column.default and keys:
            return _rebuild("add a column with a foreign key and a default while keys are enforced")
        if STRICT in live.traits and column.type not in _STRICT_TYPES:
            return _rebuild("add a column of this type to the live table, which is STRICT")
        if column.generated and self._lacks_columns(column.generated, table):
            return Manual("It is generated from a column that is missing too. Add that one first.")
        return None

    def _lacks_columns(self, expression: str, table: Table) -> bool:
        """Say whether an expression uses a column that is neither live nor added by now."""
        present = self._live(table).columns.keys() | self._added[table.name]
        return not _columns_in(expression, table) <= present

    def _column_constraint(self, part: CheckConstraint | ForeignKey) -> str:
        """Return a constraint in the form that it has inside a column's definition."""
        text = self.constraint(part)
        if isinstance(part, ForeignKey):
            return text.replace(f"FOREIGN KEY {self.name_list(part.columns)} ", "", 1)
        return text

    @cached_property
    def _taken_names(self) -> set[str]:
        """The folded names of all tables, indexes, views and triggers, on either side."""
        names: set[str] = set()
        for schema in (self.declared, self.live):
            names.update(key.name.name for key in schema.objects)
            for key, table in schema.tables.items():
                names.add(key.name)
                plain_indexes = (index for index in table.indexes if not index.constraint)
                names.update(fold_ascii(index.name) for index in plain_indexes)
        return names

    def _free_index_name(self, table: Table, index: Index) -> str:
        """Reserve a name for the index that replaces a constraint, which needed none of its own."""
        columns = "_".join(key.column or "" for key in index.keys)
        stem = index.name or f"{table.name.name}_{columns}_key"
        if fold_ascii(stem).startswith("sqlite_"):  # such names are reserved
            stem = f"_{stem}"
        name, number = stem, 0
        while fold_ascii(name) in self._taken_names:
            number += 1
            name = f"{stem}{number}"
        self._taken_names.add(fold_ascii(name))
        return name


def _content_option(table: Table) -> str | None:
    """Return the table that holds a full-text table's text: "" for none, and None for itself."""
    if MODULE not in table.traits:
        return None
    module = Module(table.traits[MODULE])
    return module.options.get("content") if module.name in ("fts4", "fts5") else None


def _action_tokens(trigger: SchemaObject) -> list[str]:
    return LEXER.tokens(fold_ascii(trigger.traits.get(ACTION, "")))


def _has_row(catalog: str, name: str, condition: str = "") -> str:
    is_named = f"name = {quote_string(name)} COLLATE NOCASE"
    return f"EXISTS (SELECT 1 FROM {catalog} WHERE {is_named}{condition})"


def _has_key_on_same_columns(table: Table | None, key: Index) -> bool:
    """Say whether a table has a unique index that differs from a key only in its options."""
    columns = [part.column for part in key.keys]
    indexes = table.indexes if table else []
    return any(i.unique and [part.column for part in i.keys] == columns for i in indexes)


def _is_one_value(expression: str) -> bool:
    """Say whether a default is one literal or clock word, with or without a sign."""
    *signs, last = LEXER.tokens(expression)
    return signs in ([], ["-"], ["+"]) and not last.startswith('"')


def _is_constant(expression: str) -> bool:
    return _is_one_value(expression) and LEXER.tokens(expression.lower())[-1] not in CLOCK_WORDS


def _columns_in(expression: str, table: Table) -> set[str]:
    """Return the folded names of the table's columns that an expression uses."""
    names = set()
    for token, following in pairwise([*LEXER.tokens(fold_ascii(expression)), ""]):
        is_string, is_function = token.startswith("'"), following == "("
        if not is_string and not is_function:
            names.add(unquote(token))
    return names & table.columns.keys()
