"""Describing a table whose rows are reported.

A row's type is a TypedDict. Each key that has one of the types below is the column of that name
in snake case; a second mark, as in `Annotated[Label, "table_name"]`, names another column.
"""

import re
from typing import Annotated, NamedTuple

Label = Annotated[str | None, "label"]  # NULL reads as ""; null means that the column is missing
Text = Annotated[str | None, "text"]
ErrorText = Annotated[str | None, "error"]
Integer = Annotated[int | None, "integer"]
Flag = Annotated[bool | None, "flag"]
Time = Annotated[str | None, "time"]


class Field(NamedTuple):
    key: str  # in the answer
    kind: str  # a key of `values.CONVERTERS`
    column: str


class TableSpec(NamedTuple):
    """A table, and the only columns of it that a statement may name."""

    name: str
    fields: tuple[Field, ...] = ()
    consulted: tuple[str, ...] = ()  # used if present, and never reported
    statuses: tuple[str, ...] = ()  # those that its writer uses
    writer: str = "the app"
    upgrade: str = "run the app's migrations"  # what adds the columns that an old table lacks

    @property
    def reported(self) -> list[str]:
        return [field.column for field in self.fields]


def fields_of(row_type: type) -> tuple[Field, ...]:
    """Return the keys of a TypedDict that stand for columns."""
    fields = []
    for key, hint in row_type.__annotations__.items():
        marks = getattr(hint, "__metadata__", ())
        if marks:
            column = marks[1] if len(marks) > 1 else re.sub("(?=[A-Z])", "_", key).lower()
            fields.append(Field(key, marks[0], column))
    return tuple(fields)
