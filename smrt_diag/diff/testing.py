"""The diff as an assertion."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from smrt_diag.diff.formats.text import render_text
from smrt_diag.diff.options import DiffOptions
from smrt_diag.diff.run import diff_schema
from smrt_diag.diff.tools import schema_diff
from smrt_diag.errors import as_diag_error


def assert_no_drift(
    db_url: object = None,
    schema: object = None,
    *,
    project: str | PathLike[str] | None = None,
    db_type: str | None = None,
    env_file: str | PathLike[str] | None = None,
    timeout: float | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    strict: bool | None = None,
    python: str | None = None,
    allow_unchecked: bool = False,
) -> None:
    """Raise `AssertionError`, holding the text report, unless the database is shown to match."""
    __tracebackhide__ = True  # pytest would print this frame's arguments, and so the URL
    database = {"db_url": db_url, "db_type": db_type, "env_file": env_file, "timeout": timeout}
    source = {"project": project, "schema": schema, "python": python}
    filters = {"include": include, "exclude": exclude, "strict": strict}
    if failure := _failure({**database, **source, **filters}, allow_unchecked):
        raise AssertionError(failure)


def _failure(arguments: dict[str, Any], allow_unchecked: bool) -> str | None:
    try:
        report = diff_schema(DiffOptions(**schema_diff.signature.check(arguments)))
    except Exception as error:
        return f"the schema could not be compared: {as_diag_error(error)}"
    if report.has_drift or (report.unchecked and not allow_unchecked):
        return f"the database is not as declared\n\n{render_text(report)}"
    return None
