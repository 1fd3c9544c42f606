"""`db:diff`."""

from pathlib import Path
from typing import Any

import click

from smrt_diag.cli import output as out
from smrt_diag.cli.options import database_options, options, output_options
from smrt_diag.connection.provenance import STATIC
from smrt_diag.connection.settings import load_settings, project_root
from smrt_diag.diff.options import DiffOptions
from smrt_diag.diff.report import Report
from smrt_diag.diff.run import NoDatabaseError, diff_schema
from smrt_diag.errors import ArgumentError, DiagError, as_diag_error
from smrt_diag.sources.kinds import choose_source
from smrt_diag.text.escaping import printable_lines

FORMATS = ("text", "json", "sql", "alembic", "markdown")
# s-m-r-t's fixed values of `error`.
_NO_DATABASE, _NO_MANIFESTS = "Database not configured", "No manifests found"
# s-m-r-t's flags that ask for a drop or a relaxation.
_REFUSED = ("--drop-indexes", "--drop-columns", "--drop-legacy-natural-key", "--relax-columns")


def _refuse(context: click.Context, option: click.Parameter, given: bool) -> None:
    if given:
        raise ArgumentError("drops and relaxations are never proposed; --strict reports them all")


@click.command("db:diff")
@options("schema")
@database_options
@click.option("--format", "-f", "form", type=click.Choice(FORMATS), help="Default: text.")
@output_options
@click.option("--include", metavar="GLOB", multiple=True, help="Compare only these. Repeatable.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these out. Repeatable.")
@click.option("--strict/--no-strict", default=None, help="Count all undeclared objects as drift.")
@click.option("--preflight", is_flag=True, help="Count the rows that would make each change fail.")
@click.option("--allow-unchecked", is_flag=True, help="Exit 0 even if objects went unchecked.")
@options("python")
@click.option("--verbose", "-v", is_flag=True, hidden=True, expose_value=False)  # s-m-r-t's
@click.option(*_REFUSED, is_flag=True, hidden=True, expose_value=False, callback=_refuse)
def command(
    form: str | None, as_json: bool, output: Path | None, allow_unchecked: bool, **arguments: Any
) -> int:
    """Compare the database with its declared schema. Nothing is changed.

    \b
    smrt-diag db:diff
    smrt-diag db:diff --db-url postgres://reader@localhost/app --schema migrations/
    smrt-diag db:diff --schema app.models:Base --format alembic

    Exit status: 0 no drift, 1 drift, 2 could not answer or could not check everything.
    """
    if as_json and form not in (None, "json"):
        raise ArgumentError(f"--json and --format {form} contradict each other")
    form = "json" if as_json else form or "text"
    diff_options = DiffOptions(**arguments)
    try:
        _protect_source(diff_options, output)
        with out.progress("Comparing"):
            report = diff_schema(diff_options)
    except Exception as error:
        if form == "json":
            out.emit_json(_failure_json(as_diag_error(error)))
        raise
    _present(report, form, diff_options, output)
    if report.has_drift:
        return out.FOUND_PROBLEMS
    return out.CANNOT_ANSWER if report.unchecked and not allow_unchecked else out.NOTHING_WRONG


def _protect_source(diff_options: DiffOptions, output: Path | None) -> None:
    if output and output.exists():
        root = project_root(diff_options.project)
        source = choose_source(root, load_settings(root), diff_options.schema).value
        if not isinstance(source, Path):
            return
        is_inside = output.resolve().is_relative_to(source.resolve())
        if is_inside and (source.is_file() or output.name.lower().endswith("sql")):
            raise ArgumentError(f"--output: {output.name} is part of the declared schema")


def _present(report: Report, form: str, diff_options: DiffOptions, output: Path | None) -> None:
    if form == "json":
        from smrt_diag.diff.results import coverage, diff_data

        extras = {"diagnostics": report.diagnostics, "coverage": coverage(report)}
        out.emit_json({**diff_data(report), **extras}, output)
    elif form == "text":
        from smrt_diag.diff.formats.text import render_text

        out.emit(render_text(report, *out.screen(output)), output)
    else:
        text = _document(report, form, diff_options)
        if out.is_terminal(output):  # elsewhere the SQL must stay exactly as it is
            text = "\n".join(printable_lines(text))
        out.emit(text, output)


def _document(report: Report, form: str, diff_options: DiffOptions) -> str:
    if form == "sql":
        from smrt_diag.diff.formats.sql import render_sql

        return render_sql(report)
    if form == "markdown":
        from smrt_diag.diff.formats.markdown import render_markdown

        return render_markdown(report)
    from smrt_diag.diff.formats.alembic import render_alembic

    revision = render_alembic(report, project_root(diff_options.project))
    _refuse_pending_revisions(diff_options)
    return revision


def _refuse_pending_revisions(options: DiffOptions) -> None:
    """A revision on top of the head would repeat whatever the pending ones do."""
    from smrt_diag.smrt.system_tables.tools import migration_status

    status = migration_status(
        project=options.project,
        db_url=options.db_url,
        db_type=options.db_type,  # type: ignore[arg-type]  # the tool checks it
        env_file=options.env_file,
        timeout=options.timeout,
    ).data.get("alembic")
    if status and status["current"] and status["upToDate"] is False:
        raise ArgumentError(
            "the database is not at Alembic's head; run `alembic upgrade head` first"
        )


def _failure_json(error: DiagError) -> dict[str, object]:
    message = _NO_MANIFESTS if str(error).startswith(_NO_MANIFESTS) else str(error)
    return {
        "error": _NO_DATABASE if isinstance(error, NoDatabaseError) else message,
        "provenance": STATIC,
        "diagnostics": [error.diagnostic()],
    }
