"""The engine-neutral schema. Types and expressions are SQL text in the engine's own dialect.

Dictionaries are keyed by folded names (see `Dialect.fold`); the objects keep their spelling.
Equal text always means the same thing. Differing text goes to `Session.settle`.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Name(NamedTuple):
    schema: str
    name: str


@dataclass(slots=True)
class Column:
    name: str
    type: str
    not_null: bool = False
    default: str | None = None  # None for DEFAULT NULL, and for a numbered or generated column
    collation: str | None = None  # as written after COLLATE; None for the type's own
    numbering: str | None = None  # how values are assigned: serial, identity, rowid...
    generated: str | None = None
    extra: str = ""  # further clauses that change behaviour, such as STORED


class IndexKey(NamedTuple):
    column: str | None
    expression: str | None = None
    options: str = ""  # collation, operator class, order; defaults are left out


@dataclass(slots=True)
class Index:
    """An index, or a primary key, unique or exclusion constraint together with its index."""

    name: str
    keys: tuple[IndexKey, ...]
    unique: bool = False
    constraint: Literal["PRIMARY KEY", "UNIQUE", "EXCLUDE"] | None = None
    where: str | None = None
    include: tuple[str, ...] = ()
    method: str | None = None  # None for the engine's default
    nulls_not_distinct: bool = False
    extra: str = ""  # such as DEFERRABLE or ON CONFLICT REPLACE
    valid: bool = True
    named: bool = True  # False if the name was generated, or is empty


@dataclass(slots=True)
class Check:
    name: str
    expression: str
    extra: str = ""
    valid: bool = True
    named: bool = True


@dataclass(slots=True)
class ForeignKey:
    name: str
    columns: tuple[str, ...]
    target: Name
    target_columns: tuple[str, ...]  # empty only if implied, and the target table is absent
    on_delete: str = "NO ACTION"
    on_update: str = "NO ACTION"
    match: str = ""  # such as MATCH FULL
    extra: str = ""  # such as DEFERRABLE INITIALLY DEFERRED
    valid: bool = True
    named: bool = True


@dataclass(slots=True)
class Table:
    """A table with its own parts: what a partition or child only inherits is left out."""

    name: Name
    columns: dict[str, Column] = field(default_factory=dict)
    indexes: list[Index] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    traits: dict[str, str] = field(default_factory=dict)  # by a label for people; defaults left out
    parents: tuple[Name, ...] = ()  # tables that must exist before this one
    sql: str | None = field(default=None, compare=False)  # the engine's own CREATE TABLE


class ObjectKey(NamedTuple):
    kind: str  # a label for people: "view", "enum", "trigger"...
    name: Name
    detail: str = ""  # what tells namesakes apart: argument types, or a trigger's table


@dataclass(slots=True)
class SchemaObject:
    """Anything but a table: view, trigger, function, type, sequence, policy, extension..."""

    kind: str
    name: Name
    detail: str = ""
    traits: dict[str, str] = field(default_factory=dict)
    table: Name | None = None  # the table or view that a trigger or policy belongs to
    create: tuple[str, ...] = field(default=(), compare=False)  # statements, without ";"
    after_tables: bool = field(default=False, compare=False)  # can be created only after them


class Unchecked(NamedTuple):
    """Something that could not be read or decided. The reason includes the remedy."""

    object: str
    reason: str
    skip: Name | ObjectKey | None = None  # the folded key to leave out on both sides


@dataclass(slots=True)
class Schema:
    default_schema: str  # where an unqualified name is created
    tables: dict[Name, Table] = field(default_factory=dict)
    objects: dict[ObjectKey, SchemaObject] = field(default_factory=dict)  # in creation order
    unchecked: list[Unchecked] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)

    def display(self, name: Name) -> str:
        return name.name if name.schema in (self.default_schema, "") else ".".join(name)


class Question(NamedTuple):
    """Do two differing texts mean the same? An absent trait is the empty string."""

    aspect: str  # type, default, collation, generated, check, predicate, key, key options, a trait
    declared: str
    live: str
    owner: Name | ObjectKey  # the folded key of the table or object
    part: str = ""  # the folded column name, or for "key options" the live index's name


class Undecided(NamedTuple):
    reason: str


Verdict = bool | Undecided


class Script(NamedTuple):
    """SQL that declares a schema, or one step of it."""

    label: str  # how messages name it, such as "migrations/0002_orders.sql"
    sql: str  # line numbers are the file's
