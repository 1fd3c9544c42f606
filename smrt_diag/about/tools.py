"""The tools that say what the other tools' answers are about."""

from typing import Annotated, Unpack

from pydantic import Field

from smrt_diag.about import results
from smrt_diag.diff.options import AllowImport
from smrt_diag.diff.tools import SchemaSource
from smrt_diag.envelope import Envelope
from smrt_diag.tools.arguments import HOST_ONLY, DatabaseArguments, Limit
from smrt_diag.tools.tool import tool


@tool(verbatim=("displayUrl", "systemTables", "tools"))
def describe(
    *,
    schema: SchemaSource = None,
    allow_import: Annotated[AllowImport, HOST_ONLY] = "named",
    **database: Unpack[DatabaseArguments],
) -> Envelope[results.Description]:
    """Which project, database and schema source the answers are about, and why those won.

    `unreliable` names the tools not to trust here, with the reason. Call it when an answer
    surprises you, or says that it is not connected.
    """
    from smrt_diag.about.description import describe_project

    return describe_project(database, schema, allow_import)


@tool()
def config(
    key: Annotated[
        str | None, Field(description="Dotted, such as database.url. Default: everything.")
    ] = None,
    **database: Unpack[DatabaseArguments],
) -> Envelope[results.Config]:
    """Read the resolved settings and the project's smrt.config by key. Secrets are never shown."""
    from smrt_diag.about.settings_tree import read_config

    return read_config(database, key)


@tool(verbatim=("data",))  # all of it is our own text
def explain(
    query: Annotated[
        str | None, Field(description="A code, or words to search for. Default: list the codes.")
    ] = None,
    limit: Limit = 10,
) -> Envelope[results.Explanation]:
    """What a finding or diagnostic code means and what to do next, or what is not checked."""
    from smrt_diag.about.search import search

    return Envelope(data=search(query or "", limit))
