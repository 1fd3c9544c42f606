"""`doctor`."""

from pathlib import Path
from typing import Any

import click

from smrt_diag.cli import output as out
from smrt_diag.cli.options import chosen_format, database_options, options, output_options
from smrt_diag.diagnosis.results import Diagnosis
from smrt_diag.diagnosis.tools import doctor
from smrt_diag.tools.arguments import MAX_LIMIT

FORMATS = ("text", "json", "markdown", "html", "github")


@click.command("doctor")
@database_options
@options("schema", "vars")
@click.option("--include", metavar="GLOB", multiple=True, help="Examine only these. Repeatable.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these out. Repeatable.")
@click.option("--skip", metavar="CODE", multiple=True, help="Leave such findings out. Repeatable.")
@click.option("--format", "-f", "form", type=click.Choice(FORMATS), help="Default: text.")
@output_options
@click.option(
    "--fail-on",
    type=click.Choice(("error", "warning")),
    default="warning",
    help="The mildest finding that gives exit status 1. Default: warning.",
)
@click.option("--allow-unchecked", is_flag=True, help="Exit 0 even if a check could not finish.")
@options("python")
def command(
    form: str | None,
    as_json: bool,
    output: Path | None,
    fail_on: str,
    allow_unchecked: bool,
    **arguments: Any,
) -> int:
    """Run every check, and rank the findings by harm. Nothing is changed.

    \b
    smrt-diag doctor
    smrt-diag doctor --db-url postgres://reader@localhost/app --fail-on error
    smrt-diag doctor --format html --output report.html

    Exit status: 0 nothing wrong, 1 findings, 2 could not answer or a check could not finish.
    """
    form = chosen_format(form, as_json)
    try:
        with out.progress("Examining"):
            envelope = diagnose(activity=form == "html", **arguments)
    except Exception as error:
        if form == "json":
            out.emit_json(doctor.failure(error).model_dump(), output)
        raise
    diagnosis: Diagnosis = envelope["data"]
    if form == "json":
        out.emit_json(envelope, output)
    elif form == "github":
        from smrt_diag.diagnosis.formats.github import annotations

        out.emit_annotations(annotations(diagnosis), arguments, output)
    else:
        out.emit(_render(diagnosis, form, output), output)
    counts = diagnosis["counts"]
    if counts["error"] or (fail_on == "warning" and counts["warning"]):
        return out.FOUND_PROBLEMS
    return out.NOTHING_WRONG if diagnosis["isComplete"] or allow_unchecked else out.CANNOT_ANSWER


def diagnose(**arguments: Any) -> dict[str, Any]:
    """Return the JSON of the doctor's envelope, or raise if it cannot reach the database."""
    return doctor.scrubbed(doctor.run(limit=MAX_LIMIT, **arguments))


def _render(diagnosis: Diagnosis, form: str, output: Path | None) -> str:
    if form == "html":
        from smrt_diag.diagnosis.formats.html import render_html

        return render_html(diagnosis)
    if form == "markdown":
        from smrt_diag.diagnosis.formats.markdown import render_markdown

        return render_markdown(diagnosis)
    from smrt_diag.diagnosis.formats.text import render_text

    return render_text(diagnosis, *out.screen(output))
