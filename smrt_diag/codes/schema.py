"""The schema diff."""

from smrt_diag.codes import Code

NOTHING_DECLARED = Code(
    "nothing_declared",
    "error",
    "No schema is declared, or none of it is left after the filters, so nothing was compared.",
    "Pass --schema, or set `schema` in [tool.smrt-diag]. An s-m-r-t app may need building.",
)
IMPORT_NOT_ALLOWED = Code(
    "import_not_allowed",
    "error",
    "The schema is SQLAlchemy models, and this server may not run project code.",
    "Set `schema` in [tool.smrt-diag] and start the server with --allow-import.",
)
DIFF_INCOMPLETE = Code(
    "diff_incomplete",
    "warning",
    "Some objects could not be compared, so the absence of drift is not proven.",
    "Follow the reason of each entry in `coverage.unchecked`.",
)
FILTER_UNMATCHED = Code(
    "filter_unmatched",
    "warning",
    "A glob of --exclude matches nothing in the declared schema or the database.",
    "Correct it, or remove it if what it named is gone.",
)
