"""Spelling schema objects and additive repairs in standard SQL; dialects override what differs."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import TYPE_CHECKING, Literal, NamedTuple

from smrt_diag.model import (
    TRIGGER,
    Aspect,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    IndexKey,
    Mention,
    Name,
    OnConflict,
    ReferentialAction,
    Rule,
    Schema,
    SchemaObject,
    Table,
    Trait,
)

if TYPE_CHECKING:
    from smrt_diag.change import Change, Grant, Part
    from smrt_diag.dialect import Dialect

# Any other default schema comes from our URL or role, which whoever runs the SQL may not share.
_USUAL_SCHEMAS = ("main", "public")

Purpose = Literal[
    "trigger",  # runs code when a table is written
    "limit",  # a policy that every row must pass
    "permit",  # a policy that lets rows through
    "switch",  # brings a table's policies into force
    "grant",  # gives a role a privilege that it lacks
    "revoke",  # takes away one that it should not have
    "owner",
    "library",  # brings routines and types whose names are not known beforehand
]


class Blocks(Enum):
    """What other sessions cannot do while a lock is held."""

    NOTHING = auto()
    WRITES = auto()
    WRITES_AND_MOST_READS = auto()
    READS_AND_WRITES = auto()


class Lock(NamedTuple):
    mode: str  # in the engine's own words, such as "ACCESS EXCLUSIVE"
    blocks: Blocks
    table: Name | None = None  # None for a lock on the whole database

    def on(self, *tables: Name) -> tuple["Lock", ...]:
        """Return a lock of this mode for each table."""
        return tuple(Lock(self.mode, self.blocks, table) for table in tables)


class Transaction(NamedTuple):
    """Statements to put around steps that must take effect together or not at all."""

    begin: str
    commit: str
    nests: bool = False  # it can be used inside a migration tool's own transaction
    number: int = 0  # equal for the steps that share one
    settings: tuple[str, ...] = ()  # its first statements, which hold until it ends


class Repair(NamedTuple):
    """Statements, without ";", that remove a difference in place and drop nothing.

    They are proposed together or not at all. There are none for a constraint that the ADD COLUMN
    of its own column carries.
    """

    statements: tuple[str, ...]
    commits: bool = False  # must be committed before later statements can rely on it
    fills: bool = False  # gives existing rows a value of their own
    is_solitary: bool = False  # a stage of an online form that must run outside any transaction
    is_for_rerun: bool = False  # a stage that only mends what a failed run has left
    # The planner fills in the rest.
    needs: tuple[Mention, ...] = ()  # what must exist first
    done: str | None = None  # see `Speller.done_condition`
    transaction: Transaction | None = None


class Manual(NamedTuple):
    """Why a difference gets no SQL."""

    reason: str


Fix = Repair | Manual


def together(*fixes: Fix) -> Fix:
    """Join fixes into one repair that runs them in order. If one is manual, return that one."""
    repairs = []
    for fix in fixes:
        if isinstance(fix, Manual):
            return fix
        repairs.append(fix)
    return Repair(
        tuple(statement for repair in repairs for statement in repair.statements),
        commits=any(repair.commits for repair in repairs),
        fills=any(repair.fills for repair in repairs),
    )


class Speller:
    """Writes the SQL of one engine, for one pair of schemas.

    Each `table` argument is the declared one. Fixes are asked for in the order in which they will
    run, and never for a drop.
    """

    adds_constraints = True  # False: foreign keys go inside CREATE TABLE, and UNIQUE is an index
    knows_mentions = False  # True if `mentions` finds all; else any word may name an object
    transaction: Transaction | None = None  # None if repairs cannot be run in one
    transaction_with_lock_timeout: Transaction | None = None

    def __init__(self, dialect: "Dialect", declared: Schema, live: Schema) -> None:
        self.dialect = dialect
        self.quote = dialect.quote
        self.declared = declared
        self.live = live

    def lock(self, table: Name) -> Lock:
        """Return what a change locks, if there is no `effects_module`. Default: the worst."""
        return Lock("presumably exclusive", Blocks.READS_AND_WRITES, table)

    def mentions(self, sql: str) -> list[Mention]:
        """Return the folded names of the tables and objects that declared SQL is sure to use."""
        return []

    def purpose(self, part: "Part | None", aspect: Aspect | Trait | None = None) -> Purpose | None:
        """Say how a thing, or an aspect of it, bears on writes or on who may reach what."""
        return "trigger" if isinstance(part, SchemaObject) and part.kind == TRIGGER else None

    def runs_as_owner(self, routine: SchemaObject) -> bool:
        """Say whether a routine has its owner's rights, whoever calls it."""
        return False

    def writer_without_privilege(self, table: Name, target: Name) -> str | None:
        """Return a role that writes a live table, but would have no privilege on a new one."""
        return None

    def content_of(self, table: Table) -> Name | None:
        """Return the folded name of the table whose rows a full-text table indexes, if any."""
        return None

    @property
    def source_writes_rows(self) -> bool:
        """Say whether the declared scripts hold data statements, which no repair repeats."""
        return False

    def done_condition(self, change: "Change") -> str | None:
        """Return an SQL condition that holds in a database which does not need a change's repair.

        None means that the repair can run there all the same.
        """
        return None

    def opening_statements(self) -> list[str]:
        """Return what a script for a new database starts with."""
        return []

    def closing_statements(self) -> list[tuple[str, str]]:
        """Return what a new database still lacks once all is created, each with its subject."""
        return []

    def online(self, change: "Change", repair: Repair) -> list[Repair]:
        """Return stages that do a repair's work without stopping writers for long, if any can.

        Each has its own `done`, and is committed before the next.
        """
        return []

    def sequence_of(self, table: Table, column: Column) -> Name | None:
        """Return the sequence that is created along with a numbered column, if SQL can name it."""
        return None

    def qualified(self, name: Name) -> str:
        """Spell a name for the user to run, with its schema unless that is the usual one."""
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
            str(column.numbering) if column.numbering else None,
            self.column_options(column),
            "NOT NULL" if column.not_null and not column.on_null else None,
            column.default and f"DEFAULT {self.default_value(column.default)}",
        )

    def column_options(self, column: Column) -> str:
        """Spell how a generated column is kept, and a NOT NULL that has a conflict clause."""
        return _words(
            "STORED" if column.stored else None,
            f"NOT NULL {conflict_clause(column.on_null)}" if column.on_null else None,
        )

    def default_value(self, expression: str) -> str:
        """Spell an expression so that it can follow DEFAULT."""
        return expression

    def index_key(self, key: IndexKey) -> str:
        subject = f"({key.expression})" if key.column is None else self.quote(key.column)
        return _words(subject, key.options)

    def index_body(self, index: Index) -> str:
        """Spell all that follows the table's name in CREATE INDEX."""
        parameters = ", ".join(f"{n} = {value}" if value else n for n, value in index.parameters)
        return _words(
            index.method and f"USING {index.method}",
            f"({', '.join(map(self.index_key, index.keys))})",
            f"INCLUDE {self.name_list(index.include)}" if index.include else None,
            "NULLS NOT DISTINCT" if index.nulls_not_distinct and not index.constraint else None,
            f"WITH ({parameters})" if parameters else None,
            index.where and f"WHERE ({index.where})",
            index.deferral,
            conflict_clause(index.on_conflict) if index.on_conflict else None,
        )

    def definition(self, part: Rule) -> str:
        """Spell an index or constraint without its name."""
        if isinstance(part, CheckConstraint):
            return _words(
                f"CHECK ({part.expression})",
                "NO INHERIT" if part.no_inherit else None,
                None if part.enforced else "NOT ENFORCED",
            )
        if isinstance(part, Index):
            return _words(
                part.constraint or ("UNIQUE INDEX" if part.unique else "INDEX"),
                "NULLS NOT DISTINCT" if part.nulls_not_distinct and part.constraint else None,
                self.index_body(part),
            )
        no_action = ReferentialAction.NO_ACTION
        return _words(
            f"FOREIGN KEY {self.name_list(part.columns)} REFERENCES {self.qualified(part.target)}",
            self.name_list(part.target_columns) if part.target_columns else None,
            "MATCH FULL" if part.match_full else None,
            None if part.on_delete is no_action else f"ON DELETE {self.delete_action(part)}",
            None if part.on_update is no_action else f"ON UPDATE {part.on_update}",
            part.deferral,
            None if part.enforced else "NOT ENFORCED",
        )

    def delete_action(self, key: ForeignKey) -> str:
        """Spell what follows ON DELETE."""
        return _words(
            key.on_delete, self.name_list(key.set_on_delete) if key.set_on_delete else None
        )

    def constraint(self, part: Rule) -> str:
        """Spell a constraint as CREATE TABLE lists it, with its name if somebody chose one."""
        name = f"CONSTRAINT {self.quote(part.name)}" if part.named else None
        return _words(name, self.definition(part))

    def alter(self, table: Table, action: str) -> str:
        return f"ALTER TABLE {self.qualified(table.name)} {action}"

    def index_statement(self, table: Table, index: Index) -> str:
        kind = "UNIQUE INDEX" if index.unique else "INDEX"
        name = self.quote(index.name)
        return f"CREATE {kind} {name} ON {self.qualified(table.name)} {self.index_body(index)}"

    def table_statements(self, table: Table) -> list[str]:
        """Spell CREATE TABLE with its constraints, but see `adds_constraints` for foreign keys."""
        rules: list[Rule] = [index for index in table.indexes if index.constraint]
        rules += table.checks
        if not self.adds_constraints:
            rules += table.foreign_keys
        parts = [
            f"{self.quote(c.name)} {self.column_definition(c)}" for c in table.columns.values()
        ]
        parts += [self.constraint(rule) for rule in rules]
        body = ",\n    ".join(parts)
        return [f"CREATE TABLE {self.qualified(table.name)} (\n    {body}\n)"]

    def create_table(self, table: Table) -> Fix:
        indexes = (self.index_statement(table, i) for i in table.indexes if not i.constraint)
        return Repair((*self.table_statements(table), *indexes))

    def add_column(self, table: Table, column: Column) -> Fix:
        """Add a column that existing rows can take: nullable, numbered, or with a value."""
        definition = f"{self.quote(column.name)} {self.column_definition(column)}"
        return Repair((self.alter(table, f"ADD COLUMN {definition}"),))

    def set_default(self, table: Table, column: Column) -> Fix:
        value = self.default_value(column.default or "NULL")
        return Repair(
            (self.alter(table, f"ALTER COLUMN {self.quote(column.name)} SET DEFAULT {value}"),)
        )

    def set_not_null(self, table: Table, column: Column) -> Fix:
        return Repair((self.alter(table, f"ALTER COLUMN {self.quote(column.name)} SET NOT NULL"),))

    def change_type(self, table: Table, column: Column, live_column: Column) -> Fix:
        """Convert a column, but only where no value can be lost or refused."""
        return Manual("Converting the column could lose or refuse values; write it by hand.")

    def add_index(self, table: Table, index: Index) -> Fix:
        if index.constraint:
            return self.add_constraint(table, index)
        return Repair((self.index_statement(table, index),))

    def add_constraint(self, table: Table, part: Rule) -> Fix:
        return Repair((self.alter(table, f"ADD {self.constraint(part)}"),))

    def validate(self, table: Table, live_part: Rule) -> Fix:
        """Make a live index or constraint valid that is otherwise as declared."""
        return Manual("Rebuild it by hand.")

    def adopt_index(self, table: Table, key: Index, live_index: Index) -> Fix | None:
        """Make a declared key of the live index in its place. None if that is another index."""
        return None

    def set_trait(self, table: Table, trait: Trait) -> Fix:
        """Give the live table a trait's declared value, which may be to have none."""
        return Manual(f"{self.dialect.title} cannot change this in place; rebuild the table.")

    def create_object(self, declared: SchemaObject) -> Fix:
        if not declared.create:
            return Manual(f"Create the {declared.kind} by hand.")
        return Repair(declared.create)

    def alter_object(self, declared: SchemaObject, live: SchemaObject, trait: Trait) -> Fix:
        """Give a live object a trait's declared value, if that only adds (an enum label)."""
        return Manual(f"Replacing the {declared.kind} would discard its live definition.")

    def set_privileges(self, declared: "Grant") -> Fix:
        """Give a role the privileges that it lacks, or take away those that are revoked."""
        return Manual("Set the privileges by hand.")


def conflict_clause(action: OnConflict) -> str:
    return f"ON CONFLICT {action}"


def _words(*words: str | None) -> str:
    return " ".join(filter(None, words))
