"""The doctor as a tool."""

from typing import Annotated, Unpack

from smrt_diag.connection.context import Context
from smrt_diag.diagnosis.results import Diagnosis
from smrt_diag.rows.arguments import NAME_KEYS
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import Argument, Cursor, Globs, Limit, SchemaArguments
from smrt_diag.tools.paging import Pager
from smrt_diag.tools.tool import tool


@tool(verbatim=(*NAME_KEYS, "code", "description", "sql", "declaredAt"))
def doctor(
    *,
    limit: Limit = 50,
    cursor: Cursor = None,
    include: Annotated[Globs, Argument("Only these tables (globs).")] = (),
    exclude: Annotated[Globs, Argument("Not these tables (globs).")] = (),
    skip: Annotated[Globs, Argument("Codes of findings to leave out.")] = (),
    activity: Annotated[bool, Argument("Add counts of jobs by outcome over time.")] = False,
    **arguments: Unpack[SchemaArguments],
) -> Answer[Diagnosis]:
    """Start here when something is wrong and you do not know what.

    Runs every check (locks, limits, failing writes, drift, migrations, job queues, slowness) and
    returns findings ranked by harm, each with evidence and a next step. `unchecked` lists what
    could not be checked.
    """
    from smrt_diag.diagnosis.examine import Wishes, examine

    wishes = Wishes(include, exclude, skip, activity)
    return examine(Context(**arguments), Pager(limit, cursor, ("findings",)), wishes)
