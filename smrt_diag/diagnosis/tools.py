"""The doctor as a tool."""

from typing import Annotated, Unpack

from smrt_diag.connection.context import Context
from smrt_diag.diagnosis.results import Diagnosis
from smrt_diag.rows.arguments import NAME_KEYS
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import Argument, Cursor, Limit, SchemaArguments
from smrt_diag.tools.paging import Pager
from smrt_diag.tools.tool import tool


@tool(verbatim=(*NAME_KEYS, "code", "description", "sql"))
def doctor(
    *,
    limit: Limit = 50,
    cursor: Cursor = None,
    activity: Annotated[bool, Argument("Add counts of jobs by outcome over time.")] = False,
    **arguments: Unpack[SchemaArguments],
) -> Answer[Diagnosis]:
    """Start here when something is wrong and you do not know what.

    Runs every check (schema drift, migrations, jobs, schedules, dispatches, stored class names
    and the engine's own) and returns findings ranked by harm, each with evidence and a next step.
    `unchecked` lists what could not be checked. Works on any database, s-m-r-t or not.
    """
    from smrt_diag.diagnosis.examine import examine

    return examine(Context(**arguments), Pager(limit, cursor, ("findings",)), activity)
