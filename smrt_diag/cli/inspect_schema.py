"""`inspect-schema`."""

from pathlib import Path
from typing import Any

import click

from smrt_diag.cli import output as out
from smrt_diag.cli.options import chosen_format, database_options, output_options
from smrt_diag.connection.context import Context
from smrt_diag.inspection.tools import inspect_schema

FORMATS = ("text", "json", "sql", "mermaid")


@click.command("inspect-schema")
@click.argument("tables", metavar="[TABLE_GLOB]...", nargs=-1)
@database_options
@click.option("--format", "-f", "form", type=click.Choice(FORMATS), help="Default: text.")
@output_options
def command(
    tables: tuple[str, ...], form: str | None, as_json: bool, output: Path | None, **arguments: Any
) -> int:
    """Show the live schema: a line a table, or the named tables in full.

    \b
    smrt-diag inspect-schema
    smrt-diag inspect-schema orders 'billing.*'
    smrt-diag inspect-schema orders --format mermaid
    smrt-diag inspect-schema --format sql --output schema.sql

    Exit status: 0 complete, 2 could not answer, or had to leave something out.
    """
    form = chosen_format(form, as_json)
    if form == "sql":
        left_out = _dump(tables, output, arguments)
    else:
        left_out = _describe(tables, form, output, arguments)
    for message in left_out:
        out.complain(message)
    return out.CANNOT_ANSWER if left_out else out.NOTHING_WRONG


def _dump(tables: tuple[str, ...], output: Path | None, arguments: dict[str, Any]) -> list[str]:
    """Print the SQL, and return a message for each thing that it lacks."""
    from smrt_diag.inspection.dump import dump_schema

    context = Context(**inspect_schema.signature.apply_rules(arguments))
    with out.progress("Reading"):
        dump = dump_schema(context, tables)
    out.emit(dump.sql, output)
    return dump.left_out


def _describe(
    tables: tuple[str, ...], form: str, output: Path | None, arguments: dict[str, Any]
) -> list[str]:
    """Print the tool's answer, and return a message for each thing that it lacks."""
    if form == "mermaid":
        tables = tables or ("*",)
    try:
        with out.progress("Reading"):
            answer = inspect_schema.run(tables=tables, partitions=True, **arguments)
    except Exception as error:
        if form == "json":
            out.emit_json(inspect_schema.failure(error).model_dump(), output=None)
        raise
    envelope = inspect_schema.scrubbed(answer)
    if form == "json":
        out.emit_json(envelope, output)
    elif form == "text":
        from smrt_diag.inspection.formats.text import render_text

        _, paint = out.screen(output)
        out.emit(render_text(envelope["data"], paint, is_overview=not tables), output)
    else:
        from smrt_diag.inspection.formats.mermaid import render_mermaid

        out.emit(render_mermaid(envelope["data"]), output)
    gaps = envelope["coverage"]["unchecked"]
    return [f"{gap['object']} is left out: {gap['reason']}" for gap in gaps]
