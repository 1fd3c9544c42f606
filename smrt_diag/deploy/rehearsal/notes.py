"""What has been found out about one statement so far."""

from dataclasses import dataclass, field
from typing import NamedTuple

from smrt_diag.model import Name, Table


class Fault(NamedTuple):
    text: str
    rows: int | None = None


@dataclass(slots=True)
class Notes:
    """Its tables are live ones, by key."""

    line: int
    failures: list[Fault] = field(default_factory=list)
    losses: list[Fault] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    dropped_empty: dict[Name, str] = field(default_factory=dict)  # their names for people
    rewrites: set[Name] = field(default_factory=set)
    scans: set[Name] = field(default_factory=set)
    updates: set[Name] = field(default_factory=set)
    writes: bool = False  # so it takes the lock
    is_under_lock: bool = False  # of an earlier statement
    follows_unknown: str = ""


def shown(table: Table, column: str = "") -> str:
    """Return a table's name for people, or that of a column of it, given by its key."""
    schema, name = table.name
    name = name if schema in ("main", "temp") else f"{schema}.{name}"
    return f"{name}.{table.columns[column].name}" if column else name
