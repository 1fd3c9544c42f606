"""`db:diff`."""

from pathlib import Path
from typing import Any

import click

from smrt_diag.cli import output as out
from smrt_diag.cli.options import chosen_format, database_options, options, output_options
from smrt_diag.connection.context import Context
from smrt_diag.connection.provenance import STATIC
from smrt_diag.diff.tools import DiffAnswer, schema_diff, script_diff, whole_diff
from smrt_diag.errors import ArgumentError, DiagError, as_diag_error
from smrt_diag.text.escaping import printable_lines
from smrt_diag.tools.arguments import DatabaseArguments

FORMATS = ("text", "json", "sql", "alembic", "markdown", "github")
_SCRIPT_FORMATS = ("sql", "alembic", "markdown")
# s-m-r-t's flags that ask for a drop or a relaxation.
_REFUSED = ("--drop-indexes", "--drop-columns", "--drop-legacy-natural-key", "--relax-columns")


def _refuse(context: click.Context, option: click.Parameter, given: bool) -> None:
    if given:
        raise ArgumentError("drops and relaxations are never proposed; --strict reports them all")


@click.command("db:diff")
@options("schema", "vars")
@database_options
@click.option("--format", "-f", "form", type=click.Choice(FORMATS), help="Default: text.")
@output_options
@click.option("--include", metavar="GLOB", multiple=True, help="Compare only these. Repeatable.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these out. Repeatable.")
@click.option("--strict/--no-strict", default=None, help="Count all undeclared objects as drift.")
@click.option("--preflight", is_flag=True, help="Count the rows that would make each change fail.")
@click.option(
    "--at", metavar="NAME", help="Compare with this migration, or head. Default: those applied."
)
@click.option("--allow-pending", is_flag=True, help="Exit 0 even if migrations are pending.")
@click.option("--allow-unchecked", is_flag=True, help="Exit 0 even if objects went unchecked.")
@options("python")
@click.option("--verbose", "-v", is_flag=True, help="Show every change in full.")
@click.option(*_REFUSED, is_flag=True, hidden=True, expose_value=False, callback=_refuse)
def command(
    form: str | None,
    as_json: bool,
    output: Path | None,
    allow_unchecked: bool,
    verbose: bool,
    **arguments: Any,
) -> int:
    """Compare the database with its declared schema. Nothing is changed.

    \b
    smrt-diag db:diff
    smrt-diag db:diff --db-url postgres://reader@localhost/app --schema migrations/
    smrt-diag db:diff --schema app.models:Base --format alembic

    Exit status: 0 no drift, 1 drift or pending migrations, 2 could not answer or could not check
    everything.
    """
    form = chosen_format(form, as_json)
    try:
        with out.progress("Comparing"):
            answer = (script_diff if form in _SCRIPT_FORMATS else whole_diff)(**arguments)
    except Exception as error:
        if form == "json":
            out.emit_json(_failure_json(as_diag_error(error)))
        raise
    _present(answer, form, arguments, output, verbose)
    if answer.report.position.is_ahead:
        return out.CANNOT_ANSWER
    if answer.report.has_changes:
        return out.FOUND_PROBLEMS
    if answer.report.unchecked and not allow_unchecked:
        return out.CANNOT_ANSWER
    return out.NOTHING_WRONG


def _present(
    answer: DiffAnswer, form: str, arguments: dict[str, Any], output: Path | None, verbose: bool
) -> None:
    if form == "json":
        # As in s-m-r-t, this command's JSON is the data itself and no envelope.
        envelope = schema_diff.scrubbed(answer)
        beside = {"diagnostics": envelope["diagnostics"], "coverage": envelope["coverage"]}
        out.emit_json(envelope["data"] | beside, output)
    elif form == "text":
        from smrt_diag.diff.formats.text import render_text

        out.emit(render_text(answer.report, *out.screen(output), verbose=verbose), output)
    elif form == "github":
        from smrt_diag.diff.formats.github import annotations

        out.emit_annotations(annotations(answer.report), arguments, output)
    else:
        text = _document(answer, form, arguments)
        if out.is_terminal(output):  # elsewhere the SQL must stay exactly as it is
            text = "\n".join(printable_lines(text))
        out.emit(text, output)


def _document(answer: DiffAnswer, form: str, arguments: dict[str, Any]) -> str:
    if form == "sql":
        from smrt_diag.diff.formats.sql import render_sql

        return render_sql(answer.report)
    if form == "markdown":
        from smrt_diag.diff.formats.markdown import render_markdown

        return render_markdown(answer.report)
    from smrt_diag.diff.formats.alembic import render_next_revision

    database = {name: arguments[name] for name in DatabaseArguments.__annotations__}
    return render_next_revision(answer.report, Context(**database))


def _failure_json(error: DiagError) -> dict[str, object]:
    return {
        "error": error.headline or str(error),
        "provenance": STATIC,
        "diagnostics": [error.diagnostic()],
    }
