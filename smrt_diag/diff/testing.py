"""The diff as an assertion."""

from typing import Any

from smrt_diag.diff.formats.text import render_text
from smrt_diag.diff.tools import schema_diff, whole_diff
from smrt_diag.errors import as_diag_error


def assert_no_drift(
    db_url: object = None, schema: object = None, *, allow_unchecked: bool = False, **arguments: Any
) -> None:
    """Raise `AssertionError`, holding the text report, unless the database is shown to match.

    The further arguments are those of `schema_diff`, such as `project` and `allow_pending`.
    """
    __tracebackhide__ = True  # pytest would print this frame's arguments, and so the URL
    if failure := _failure({"db_url": db_url, "schema": schema, **arguments}, allow_unchecked):
        raise AssertionError(failure)


def _failure(arguments: dict[str, Any], allow_unchecked: bool) -> str | None:
    try:
        report = whole_diff(**schema_diff.signature.check_types(arguments)).report
    except Exception as error:
        return f"the schema could not be compared: {as_diag_error(error)}"
    if report.has_changes or report.position.is_ahead or (report.unchecked and not allow_unchecked):
        return f"the database is not as declared\n\n{render_text(report, verbose=True)}"
    return None
