"""Any call."""

from smrt_diag.codes import Code

INVALID_ARGUMENT = Code(
    "invalid_argument",
    "error",
    "An argument is missing, has the wrong type or cannot be used here.",
    "Correct the argument that the message names.",
)
UNKNOWN_ARGUMENT = Code(
    "unknown_argument",
    "warning",
    "The tool has no argument of that name and ignored it.",
    "Check the name against the tool's input schema.",
)
UNREADABLE_FILE = Code(
    "unreadable_file",
    "error",
    "A file is missing, unreadable, not UTF-8, or over its size limit.",
    "Correct the path, or save the file as UTF-8.",
)
MISSING_DEPENDENCY = Code(
    "missing_dependency",
    "error",
    "The answer needs a package that is not installed, or does not load on this machine.",
    "Install it as the message says. Tools that do not need it still work.",
)
CANCELLED = Code(
    "cancelled",
    "error",
    "The caller cancelled the call, and its query was stopped.",
    "Call again if you still need the answer.",
)
INTERNAL_ERROR = Code(
    "internal_error",
    "error",
    "The tool failed in a way that it does not expect.",
    "Report it with the command and the message.",
)
RUNTIME_CONNECTION_UNAVAILABLE = Code(
    "runtime_connection_unavailable",
    "info",
    "No database is configured, so nothing live was read.",
    "Pass --db-url, or set SMRT_DEV_DB_URL or DATABASE_URL.",
)
RUNTIME_CONNECTION_ERROR = Code(
    "runtime_connection_error",
    "warning",
    "A database is configured but cannot be opened.",
    "Fix the cause in the message; `describe` shows where the URL came from.",
)
RUNTIME_READ_ERROR = Code(
    "runtime_read_error",
    "warning",
    "The database opened, but reading it failed.",
    "Fix the cause in the message, or raise --timeout if it is the time limit.",
)
DATABASE_SNAPSHOT = Code(
    "database_snapshot",
    "info",
    "The file could not be read in place, so the answer comes from a verified private copy.",
    "Nothing to do. Writes made after the copy are not in the answer.",
)
INVALID_SCHEMA_SOURCE = Code(
    "invalid_schema_source",
    "error",
    "The declared schema cannot be loaded: a syntax error, a failing import or a bad path.",
    "Fix the file and line in the message.",
)
DIAGNOSTICS_OMITTED = Code(
    "diagnostics-omitted",
    "info",
    "There are more diagnostics than fit the answer.",
    "Fix those shown and call again, or list all with `dev:knowledge-index`.",
)
OBJECT_NOT_FOUND = Code(
    "object_not_found",
    "warning",
    "No registered object has that name.",
    "List the names with runtime-registry.",
)
