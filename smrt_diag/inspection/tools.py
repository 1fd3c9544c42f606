"""`inspect-schema`."""

from typing import Annotated, Unpack

from smrt_diag.connection.context import Context
from smrt_diag.inspection.results import LiveSchema
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import (
    HOST_ONLY,
    Argument,
    Cursor,
    DatabaseArguments,
    Globs,
    LimitOrAll,
)
from smrt_diag.tools.tool import tool


# These hold only names, and SQL that has passed `Disclosure`.
@tool(verbatim=("tables", "objects", "object", "nextCursor", "displayUrl"))
def inspect_schema(
    tables: Annotated[Globs, Argument("Names or globs.")] = (),
    *,
    partitions: Annotated[bool, HOST_ONLY] = False,
    limit: LimitOrAll = None,
    cursor: Cursor = None,
    **arguments: Unpack[DatabaseArguments],
) -> Answer[LiveSchema]:
    """The live tables, biggest first. With `tables`, their columns, indexes and references."""
    from smrt_diag.inspection.run import inspect

    return inspect(Context(**arguments), tables, partitions, limit, cursor)
