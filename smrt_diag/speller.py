"""Spelling schema objects and additive repairs in standard SQL; dialects override what differs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from smrt_diag.model import (
    Check,
    Column,
    ForeignKey,
    Index,
    IndexKey,
    Name,
    Schema,
    SchemaObject,
    Table,
)

if TYPE_CHECKING:
    from smrt_diag.dialect import Dialect

# Any other default schema comes from our URL or role, which whoever runs the SQL may not share.
_USUAL_SCHEMAS = ("main", "public")


class Repair(NamedTuple):
    """Statements, without ";", that remove a difference in place and drop nothing.

    There are none for a constraint that the ADD COLUMN of its own column carries.
    """

    statements: tuple[str, ...]
    lock: str  # what they take, and what that blocks
    rewrites: bool = False
    commits: bool = False  # must be committed before later statements can rely on it
    fills: bool = False  # gives existing rows a value of their own


class Manual(NamedTuple):
    """Why a difference gets no SQL."""

    reason: str


Fix = Repair | Manual


class Speller(ABC):
    """Each `table` argument is the declared one. The comparer never asks for a drop."""

    adds_constraints = True  # False: foreign keys go inside CREATE TABLE, and UNIQUE is an index

    def __init__(self, dialect: "Dialect", declared: Schema, live: Schema) -> None:
        self.dialect = dialect
        self.quote = dialect.quote
        self.declared = declared
        self.live = live

    @abstractmethod
    def repair(self, *statements: str) -> Repair:
        """Wrap statements that take the lock of an ordinary ALTER TABLE."""

    def qualified(self, name: Name) -> str:
        if name.schema == self.live.default_schema and name.schema in _USUAL_SCHEMAS:
            return self.quote(name.name)
        return f"{self.quote(name.schema)}.{self.quote(name.name)}"

    def stored_rows(self, table: Table, *, inherited: bool) -> str:
        """Name a live table in FROM, with or without the tables that inherit from it."""
        # Always with its schema: the session's search path is not the app's.
        return ".".join(map(self.quote, table.name))

    def name_list(self, names: Iterable[str]) -> str:
        return f"({', '.join(map(self.quote, names))})"

    def column_definition(self, column: Column) -> str:
        """Spell all that follows the column's name."""
        return _words(
            column.type,
            column.collation and f"COLLATE {column.collation}",
            column.generated and f"GENERATED ALWAYS AS ({column.generated})",
            column.numbering,
            column.extra,
            "NOT NULL" if column.not_null else None,
            column.default and f"DEFAULT {self.default_value(column.default)}",
        )

    def default_value(self, expression: str) -> str:
        return expression

    def index_key(self, key: IndexKey) -> str:
        subject = f"({key.expression})" if key.column is None else self.quote(key.column)
        return _words(subject, key.options)

    def index_body(self, index: Index) -> str:
        """Spell all that follows the table's name in CREATE INDEX."""
        return _words(
            index.method and f"USING {index.method}",
            f"({', '.join(map(self.index_key, index.keys))})",
            f"INCLUDE {self.name_list(index.include)}" if index.include else None,
            "NULLS NOT DISTINCT" if index.nulls_not_distinct and not index.constraint else None,
            index.where and f"WHERE ({index.where})",
            index.extra,
        )

    def definition(self, part: Index | Check | ForeignKey) -> str:
        """Spell an index or constraint without its name."""
        if isinstance(part, Check):
            return _words(f"CHECK ({part.expression})", part.extra)
        if isinstance(part, Index):
            return _words(
                part.constraint or ("UNIQUE INDEX" if part.unique else "INDEX"),
                "NULLS NOT DISTINCT" if part.nulls_not_distinct and part.constraint else None,
                self.index_body(part),
            )
        return _words(
            f"FOREIGN KEY {self.name_list(part.columns)} REFERENCES {self.qualified(part.target)}",
            self.name_list(part.target_columns) if part.target_columns else None,
            part.match,
            f"ON DELETE {part.on_delete}" if part.on_delete != "NO ACTION" else None,
            f"ON UPDATE {part.on_update}" if part.on_update != "NO ACTION" else None,
            part.extra,
        )

    def constraint(self, part: Index | Check | ForeignKey) -> str:
        name = f"CONSTRAINT {self.quote(part.name)}" if part.named else None
        return _words(name, self.definition(part))

    def alter(self, table: Table, action: str) -> str:
        return f"ALTER TABLE {self.qualified(table.name)} {action}"

    def index_statement(self, table: Table, index: Index) -> str:
        kind = "UNIQUE INDEX" if index.unique else "INDEX"
        name = self.quote(index.name)
        return f"CREATE {kind} {name} ON {self.qualified(table.name)} {self.index_body(index)}"

    @abstractmethod
    def table_statements(self, table: Table) -> list[str]:
        """Spell CREATE TABLE with its constraints, but see `adds_constraints` for foreign keys."""

    def create_table(self, table: Table) -> Fix:
        indexes = (self.index_statement(table, i) for i in table.indexes if not i.constraint)
        return Repair((*self.table_statements(table), *indexes), "none on existing tables")

    def add_column(self, table: Table, column: Column) -> Fix:
        """Add a column that existing rows can take: nullable, numbered, or with a value."""
        definition = f"{self.quote(column.name)} {self.column_definition(column)}"
        return self.repair(self.alter(table, f"ADD COLUMN {definition}"))

    def set_default(self, table: Table, column: Column) -> Fix:
        value = self.default_value(column.default or "NULL")
        return self.repair(
            self.alter(table, f"ALTER COLUMN {self.quote(column.name)} SET DEFAULT {value}")
        )

    def set_not_null(self, table: Table, column: Column) -> Fix:
        return self.repair(
            self.alter(table, f"ALTER COLUMN {self.quote(column.name)} SET NOT NULL")
        )

    def change_type(self, table: Table, column: Column, live_column: Column) -> Fix:
        """Convert a column, but only where no value can be lost or refused."""
        return Manual("Converting the column could lose or refuse values; write it by hand.")

    def add_index(self, table: Table, index: Index) -> Fix:
        if index.constraint:
            return self.add_constraint(table, index)
        return self.repair(self.index_statement(table, index))

    def add_constraint(self, table: Table, part: Index | Check | ForeignKey) -> Fix:
        return self.repair(self.alter(table, f"ADD {self.constraint(part)}"))

    def validate(self, table: Table, live_part: Index | Check | ForeignKey) -> Fix:
        """Make a live index or constraint valid that is otherwise as declared."""
        return Manual("Rebuild it by hand.")

    def set_trait(self, table: Table, trait: str) -> Fix:
        """Give the live table a trait's declared value, which may be to have none."""
        return Manual(f"{self.dialect.title} cannot change this in place; rebuild the table.")

    def create_object(self, declared: SchemaObject) -> Fix:
        if not declared.create:
            return Manual(f"Create the {declared.kind} by hand.")
        return Repair(declared.create, "none on existing tables")

    def alter_object(self, declared: SchemaObject, live: SchemaObject, trait: str) -> Fix:
        """Give a live object a trait's declared value, if that only adds (an enum label)."""
        return Manual(f"Replacing the {declared.kind} would discard its live definition.")


def _words(*words: str | None) -> str:
    return " ".join(filter(None, words))
