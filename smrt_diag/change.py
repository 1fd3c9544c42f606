"""A difference between the declared and the live schema, as typed data."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from smrt_diag.model import Check, Column, ForeignKey, Index, SchemaObject, Table
from smrt_diag.speller import Fix, Repair

Part = Table | Column | Index | Check | ForeignKey | SchemaObject
Status = Literal["missing", "differs", "extra"]
Problem = Literal["rows", "nulls", "duplicates", "orphans", "violations"]


class BlockingRows(NamedTuple):
    """How many rows would make a change fail; None, with the reason, if not counted."""

    problem: Problem
    rows: int | None
    reason: str | None = None


@dataclass(slots=True)
class Change:
    """`declared` is None for an extra live object, and `live` is None for a missing one.

    The aspect says what differs: for a column "type", "default", "not null", "collation",
    "numbering", "generated" or "options"; for an index or constraint "definition", "validity",
    "name" or "form" (constraint against plain index); else the label of a trait.
    """

    kind: str  # "table", "column", "index", "primary key", "check", "view"...
    table: str  # the table or view that it belongs to, or the object itself
    name: str
    declared: Part | None = None
    live: Part | None = None
    declared_table: Table | None = None
    live_table: Table | None = None
    aspect: str = ""
    expected: str | None = None
    actual: str | None = None
    drift: bool = True  # False for a note
    note: str | None = None
    renamed_from: str | None = None
    fix: Fix | None = None
    blocking_rows: list[BlockingRows] | None = None  # None without preflight

    @property
    def status(self) -> Status:
        if self.declared is None:
            return "extra"
        return "missing" if self.live is None else "differs"

    @property
    def statements(self) -> tuple[str, ...]:
        return self.fix.statements if isinstance(self.fix, Repair) else ()

    @property
    def subject(self) -> str:
        """Name the thing in a sentence: "column note of orders"."""
        place = "" if self.stands_alone else f" of {self.table}"
        return f"{self.kind} {self.name}{place}"

    @property
    def verdict(self) -> str:
        """Say what is wrong, to follow the subject."""
        if self.status == "differs":
            return f"differs in {'nullability' if self.aspect == 'not null' else self.aspect}"
        return "is missing" if self.status == "missing" else "is not declared"

    @property
    def headline(self) -> str:
        return f"{self.subject} {self.verdict}"

    @property
    def stands_alone(self) -> bool:
        """Say whether the subject is a whole table or object, not a part of one."""
        part = self.declared or self.live
        return isinstance(part, Table) or (isinstance(part, SchemaObject) and not part.table)
