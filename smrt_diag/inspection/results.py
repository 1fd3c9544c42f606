"""The public, typed schema: what `inspect_schema` returns.

Types and expressions are SQL in the engine's own dialect, with `***` for each string that may not
be shown. A key that is not required is left out where it would be empty or false.
"""

from typing import NotRequired

from typing_extensions import TypedDict

from smrt_diag.connection.provenance import DatabaseHeader


class ColumnInfo(TypedDict):
    name: str
    type: str
    nullable: bool
    default: NotRequired[str]
    numbering: NotRequired[str]  # how the engine numbers rows, such as "serial"
    generated: NotRequired[str]
    collation: NotRequired[str]
    comment: NotRequired[str]


class IndexInfo(TypedDict):
    """An index, or a primary key, unique or exclusion constraint."""

    name: str  # empty if the engine keeps none
    columns: list[str]  # an expression is in parentheses
    unique: bool
    definition: str
    where: NotRequired[str]
    invalid: NotRequired[bool]


class CheckInfo(TypedDict):
    name: str
    expression: str
    invalid: NotRequired[bool]


class ForeignKeyInfo(TypedDict):
    """A reference from the `columns` of `table` to the `targetColumns` of `target`."""

    name: str
    table: str
    columns: list[str]
    target: str
    targetColumns: list[str]
    onDelete: NotRequired[str]  # left out for NO ACTION
    onUpdate: NotRequired[str]
    deferral: NotRequired[str]
    invalid: NotRequired[bool]
    disabled: NotRequired[bool]


class ObjectInfo(TypedDict):
    """Anything but a table or view: a trigger, policy, type, sequence, routine, extension..."""

    kind: str
    name: str  # a routine's has its argument types
    properties: dict[str, str]  # never a routine's body


class TableInfo(TypedDict):
    """A table or view. In an overview it has only the keys up to `partitions`."""

    name: str  # with its schema, unless that is the default one
    kind: str  # "table", "view" or "materialized view"
    rows: int | None  # estimates, which are None if unknown
    bytes: int | None
    partitions: NotRequired[int]  # how many; its rows and bytes are theirs together
    schema: NotRequired[str]
    comment: NotRequired[str]
    columns: NotRequired[list[ColumnInfo]]
    primaryKey: NotRequired[list[str]]
    indexes: NotRequired[list[IndexInfo]]
    checks: NotRequired[list[CheckInfo]]
    foreignKeys: NotRequired[list[ForeignKeyInfo]]
    referencedBy: NotRequired[list[ForeignKeyInfo]]
    usedByViews: NotRequired[list[str]]
    triggers: NotRequired[list[ObjectInfo]]
    policies: NotRequired[list[ObjectInfo]]
    otherParts: NotRequired[list[ObjectInfo]]  # such as rules, and a materialized view's indexes
    children: NotRequired[list[str]]  # its partitions, and the tables that inherit from it
    properties: NotRequired[dict[str, str]]  # such as its partition key, or a view's query


class UncheckedInfo(TypedDict):
    object: str
    reason: str


class LiveSchema(DatabaseHeader):
    complete: bool  # false if `coverage.unchecked` lists something that could not be read
    counts: dict[str, int]  # of the whole database, by kind
    tables: list[TableInfo]  # the biggest first
    objects: list[ObjectInfo]  # those that a glob names, and the types of the tables' columns
    nextCursor: str | None
