"""`migration-check`."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click

from smrt_diag.cli import output as out
from smrt_diag.cli.options import (
    chosen_format,
    database_options,
    each_beside_the_shell,
    options,
    output_options,
)
from smrt_diag.deploy.results import UNSAFE, MigrationCheck
from smrt_diag.deploy.tools import migration_check
from smrt_diag.effects import LARGE_TABLE_ROWS

FORMATS = ("text", "json", "markdown", "github")


@click.command("migration-check")
@click.argument("files", metavar="[FILE]...", nargs=-1, callback=each_beside_the_shell)
@database_options
@options("schema", "vars")
@click.option("--format", "-f", "form", type=click.Choice(FORMATS), help="Default: text.")
@output_options
@click.option(
    "--large-table",
    type=int,
    default=LARGE_TABLE_ROWS,
    metavar="ROWS",
    help=f"The size from which work under a lock blocks. Default: {LARGE_TABLE_ROWS}.",
)
@click.option("--allow-unchecked", is_flag=True, help="Exit 0 even if a statement is unknown.")
@click.option(
    "--allow-import", is_flag=True, help="Import Alembic's or Django's migrations, for their SQL."
)
@options("python")
def command(
    form: str | None,
    as_json: bool,
    output: Path | None,
    allow_unchecked: bool,
    allow_import: bool,
    **arguments: Any,
) -> int:
    """Say what the pending migrations, or these files, will do to the database. Nothing is run.

    \b
    smrt-diag migration-check
    smrt-diag migration-check migrations/0042_billing.sql --format markdown

    Exit status: 0 safe, 1 it would fail, lose data or block, 2 could not answer or judge it all.
    """
    form = chosen_format(form, as_json)
    if allow_import:
        arguments["allow_import"] = True
    try:
        with out.progress("Checking"):
            answer = migration_check.run(**arguments)
    except Exception as error:
        if form == "json":
            out.emit_json(migration_check.failure(error).model_dump(), output=None)
        raise
    envelope = migration_check.scrubbed(answer)
    check: MigrationCheck = envelope["data"]
    if form == "json":
        out.emit_json(envelope, output)
    elif form == "github":
        from smrt_diag.deploy.formats.github import annotations

        out.emit_annotations(annotations(check), arguments, output)
    elif form == "text":
        from smrt_diag.deploy.formats.text import render_text

        out.emit(render_text(check, *out.screen(output)), output)
    else:
        out.emit(resolve_name(f"smrt_diag.deploy.formats.{form}:render_{form}")(check), output)
    if check["verdict"] in UNSAFE:
        return out.FOUND_PROBLEMS
    if check["verdict"] == "unknown" and not allow_unchecked:
        return out.CANNOT_ANSWER
    return out.NOTHING_WRONG
