"""The schema diff as a tool."""

from collections.abc import Sequence
from typing import Annotated, Any, Unpack, cast

from pydantic import BeforeValidator, Field

from smrt_diag.connection.provenance import not_connected
from smrt_diag.diff.options import AllowImport, DiffOptions
from smrt_diag.diff.results import SchemaDiff, coverage, diff_data
from smrt_diag.envelope import Envelope
from smrt_diag.tools.arguments import AS_STRING, HOST_ONLY, Cursor, DatabaseArguments, Limit
from smrt_diag.tools.tool import tool

SchemaSource = Annotated[
    Any,
    AS_STRING,
    Field(
        description="A manifest, a .sql file, a folder of migrations, or another database. "
        "Default: the project's own schema."
    ),
]
Globs = Annotated[
    Sequence[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]

# SQL texts have passed `scrub_sql`; all else under these keys is a name.
_VERBATIM = (
    *("table", "name", "addedTables", "orphanTables", "renamedFrom", "object", "nextCursor"),
    *("mismatch", "column", "index", "foreignKey", "sql", "sqlStatements"),
)


@tool(verbatim=_VERBATIM)
def schema_diff(
    *,
    schema: SchemaSource = None,
    include: Annotated[Globs, Field(description="Only these tables (globs).")] = (),
    exclude: Annotated[Globs, Field(description="Not these tables (globs).")] = (),
    strict: Annotated[bool | None, Field(description="Undeclared objects are drift.")] = None,
    preflight: Annotated[
        bool, Field(description="Count the rows that would make each change fail. Reads data.")
    ] = False,
    limit: Annotated[Limit | None, Field(description="Changes per page, 1 to 500.")] = 200,
    cursor: Cursor = None,
    python: Annotated[str | None, HOST_ONLY] = None,
    allow_import: Annotated[AllowImport, HOST_ONLY] = "named",
    **database: Unpack[DatabaseArguments],
) -> Envelope[SchemaDiff]:
    """Does the database match the code? Compares the declared schema with the live one.

    Call it for "no such column" errors, and before or after a migration. Each change has expected
    and actual, and SQL if it only adds; nothing is ever run or dropped. Whole tables are in
    `tableChanges`. `hasChanges` false is an all-clear only when `complete` is true.
    """
    from smrt_diag.diff.paging import cut_to_page
    from smrt_diag.diff.run import NoDatabaseError, diff_schema

    options = DiffOptions(
        schema=schema,
        include=include,
        exclude=exclude,
        strict=strict,
        preflight=preflight,
        python=python,
        allow_import=allow_import,
        **database,
    )
    try:
        report = diff_schema(options)
    except NoDatabaseError as error:
        return Envelope(data=cast(SchemaDiff, not_connected()), diagnostics=[error.diagnostic()])
    data, checked = diff_data(report), coverage(report)
    cut_to_page(data, checked, cursor, limit)
    return Envelope(data=data, coverage=checked, diagnostics=report.diagnostics)
