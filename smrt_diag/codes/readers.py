"""Reading rows."""

from smrt_diag.codes import Code, Diagnostic

TABLE_MISSING = Code(
    "category_unavailable_table_missing",
    "warning",
    "The tool's table does not exist. That is normal for an app that does not use the feature.",
    "If the app does use it, check the database with `describe`, then run `smrt db:migrate`.",
)
READ_ERROR = Code(
    "category_unavailable_read_error",
    "warning",
    "A query on the table failed, so nothing is known about its rows.",
    "Fix the cause in the message and call again.",
)
LOCKED = Code(
    "category_unavailable_locked",
    "warning",
    "Another session holds a lock that keeps the table from being read.",
    "Call again when that session has finished.",
)
TIMEOUT = Code(
    "category_unavailable_timeout",
    "warning",
    "A query on the table ran past the time limit and was stopped.",
    "Raise --timeout.",
)
NO_GRANT = Code(
    "category_unavailable_no_grant",
    "warning",
    "The table exists, but this role may not read it.",
    "Grant USAGE on its schema and SELECT on its reported columns.",
)
ROW_SECURITY = Code(
    "category_unavailable_row_security",
    "warning",
    "Row-level security would hide rows from this role, so any count would be wrong.",
    "Connect as the table's owner, or as a role with BYPASSRLS.",
)
CORRUPT = Code(
    "category_unavailable_corrupt",
    "warning",
    "The engine found damaged data while reading the table.",
    "Copy the database aside, then restore it from a backup.",
)
SCHEMA_BEHIND = Code(
    "schema_behind",
    "info",
    "A system table lacks columns that current s-m-r-t has. What depends on them is null.",
    "Run `smrt db:migrate`.",
)
COLUMNS_NOT_GRANTED = Code(
    "columns_not_granted",
    "warning",
    "This role may read only some of a table's reported columns. What needs the rest is null.",
    "Grant SELECT on the columns in the message.",
)
TENANT_SCOPE_UNAVAILABLE = Code(
    "tenant_scope_unavailable",
    "info",
    "Something cannot be narrowed to one tenant, so it is null or left empty.",
    "Ask without a tenant, if you may. An older table gets tenant_id from `smrt db:migrate`.",
)

_BY_REASON = {
    "table-missing": TABLE_MISSING,
    "locked": LOCKED,
    "timeout": TIMEOUT,
    "no-grant": NO_GRANT,
    "row-security": ROW_SECURITY,
    "corrupt": CORRUPT,
}


def unavailable(table: str, reason: str, cause: str) -> Diagnostic:
    code = _BY_REASON.get(reason, READ_ERROR)
    return code.diagnostic(f"cannot read {table}: {cause}") | {"remedy": code.next_step}
