"""The schema diff as a tool."""

from typing import Annotated, Any, Unpack, cast
from zlib import crc32

from smrt_diag.connection.context import Context
from smrt_diag.diff.options import DiffOptions
from smrt_diag.diff.report import Report
from smrt_diag.diff.results import SchemaDiff, coverage, diff_data
from smrt_diag.diff.run import diff_schema
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import Argument, Cursor, Globs, LimitOrAll, SchemaArguments
from smrt_diag.tools.paging import Pager
from smrt_diag.tools.tool import tool

_NAME_KEYS = ("table", "name", "addedTables", "orphanTables", "renamedFrom", "object", "nextCursor")
_MIGRATION_KEYS = ("declaredAt", "pending", "failed", "edited", "skipped")
# These texts have passed `scrub_sql`.
_SQL_KEYS = ("mismatch", "column", "index", "foreignKey", "sql", "sqlStatements")


class DiffAnswer(Answer[SchemaDiff]):
    """A page of the diff as JSON, and the whole report for the other formats."""

    def __init__(self, report: Report, cursor: str | None, limit: int | None) -> None:
        data, covered = diff_data(report), coverage(report)
        _cut_to_page(data, covered, cursor, limit)
        super().__init__(data=data, coverage=covered, diagnostics=report.diagnostics)
        self.report = report


def _cut_to_page(
    data: SchemaDiff, covered: dict[str, Any], cursor: str | None, limit: int | None
) -> None:
    """Keep one page of each list, in place. The counts stay those of the whole diff."""
    lists: dict[str, list[Any]] = {
        "changes": data["changes"],
        "tableChanges": data["tableChanges"],
        "addedTables": data["addedTables"],
        "orphanTables": data["orphanTables"],
        "unchecked": covered["unchecked"],
    }
    pager = Pager(limit, cursor, lists, _fingerprint(data))
    for name, entries in lists.items():
        entries[:] = pager.items(name, entries)
    data["truncated"] = pager.next_cursor is not None
    data["nextCursor"] = pager.next_cursor


def _fingerprint(data: SchemaDiff) -> str:
    """Name a diff by its changes. Each call compares afresh, so a cursor may be of another diff."""
    changes = [*data["changes"], *data["tableChanges"]]
    names = [(change["type"], change["table"], change["name"]) for change in changes]
    return f"{crc32(ascii(names).encode()):08x}"


@tool(verbatim=_NAME_KEYS + _MIGRATION_KEYS + _SQL_KEYS)
def schema_diff(
    *,
    include: Annotated[Globs, Argument("Only these tables (globs).")] = (),
    exclude: Annotated[Globs, Argument("Not these tables (globs).")] = (),
    strict: Annotated[bool | None, Argument("Undeclared objects are drift.")] = None,
    preflight: Annotated[
        bool, Argument("Count the rows that would make each change fail. Reads data.")
    ] = False,
    at: Annotated[
        str | None, Argument("Compare with this migration, or `head`. Default: those applied.")
    ] = None,
    allow_pending: Annotated[bool, Argument("Pending migrations are no change.")] = False,
    limit: Annotated[LimitOrAll, Argument("Changes per page, 1 to 500.")] = 200,
    cursor: Cursor = None,
    **arguments: Unpack[SchemaArguments],
) -> Answer[SchemaDiff]:
    """Does the database match the code? Compares the declared schema with the live one.

    Call it for "no such column" errors, and before or after a migration. Each change has expected
    and actual, and SQL if it only adds; nothing is ever run or dropped. Whole tables are in
    `tableChanges`, and pending migrations in `migrations`.
    `hasChanges` false is an all-clear only when `complete` is true.
    """
    options = DiffOptions(include, exclude, strict, preflight, at, allow_pending)
    report = diff_schema(Context(**arguments), options)
    return DiffAnswer(report, cursor, limit)


def whole_diff(**arguments: Any) -> DiffAnswer:
    """Run the tool on arguments of the right types, with no pages. A failure is raised."""
    return cast(DiffAnswer, schema_diff.run(**arguments, limit=None))


def script_diff(**arguments: Any) -> DiffAnswer:
    """As `whole_diff`, but with the SQL in the form for a script that runs beside the app."""
    given = schema_diff.signature.apply_rules(arguments)
    options = {name: given.pop(name) for name in DiffOptions._fields if name in given}
    report = diff_schema(Context(**given), DiffOptions(**options, is_online=True))
    return DiffAnswer(report, cursor=None, limit=None)
