"""The diff as an assertion."""

from collections.abc import Sequence
from os import PathLike

from smrt_diag.errors import as_diag_error
from smrt_diag.schema.diff import diff_schema
from smrt_diag.schema.formats.text import render_text
from smrt_diag.schema.options import DiffOptions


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
    options = DiffOptions(
        project, db_url, db_type, env_file, timeout, schema, include, exclude, strict, python=python
    )
    if failure := _failure(options, allow_unchecked):
        raise AssertionError(failure)


def _failure(options: DiffOptions, allow_unchecked: bool) -> str | None:
    try:
        report = diff_schema(options)
    except Exception as error:
        return f"the schema could not be compared: {as_diag_error(error)}"
    if report.has_drift or (report.unchecked and not allow_unchecked):
        return f"the database is not as declared\n\n{render_text(report)}"
    return None
