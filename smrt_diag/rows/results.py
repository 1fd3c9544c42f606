"""The parts that answers about a table's rows share. A figure that cannot be had is null."""

from typing import Literal

from typing_extensions import TypedDict

from smrt_diag.connection.provenance import DatabaseHeader
from smrt_diag.errors import ReadFailure

Count = int | None


class TableBehind(TypedDict):
    tableName: str
    missingColumns: list[str]


class TableAnswer(DatabaseHeader, total=False):
    """With `available` false there are only `reason` and `tableName`."""

    available: bool
    reason: Literal["table-missing", "retired"] | ReadFailure
    tableName: str
    schemaBehind: list[TableBehind]


class Paged(TypedDict, total=False):
    truncated: bool
    truncatedLists: list[str]
    nextCursor: str | None


class StatusSummary(TypedDict):
    total: Count
    byStatus: dict[str, int] | None
