"""`runtime:check`."""

from pathlib import Path
from textwrap import fill

import click

from smrt_diag.cli import output as out
from smrt_diag.cli.options import options, output_options
from smrt_diag.cli.tool_command import present
from smrt_diag.smrt.manifests.tools import CheckResult, runtime_check
from smrt_diag.text.escaping import printable
from smrt_diag.text.wording import count

_LABELS = {"error": "error", "warning": "warning", "info": "passed"}


@click.command("runtime:check")
@options("project")
@output_options
def command(project: str | None, as_json: bool, output: Path | None) -> int:
    """Check that an s-m-r-t app's manifests boot. Needs no database.

    Exit status: 0 no error, 1 errors, 2 could not answer.
    """
    with out.progress("Booting"):
        answer = runtime_check(project=project)
    if as_json or not answer.ok:
        present(answer, as_json, output)
    else:
        out.emit(_text(answer.data, out.screen(output)[0]), output)
    if not answer.ok:
        return out.CANNOT_ANSWER
    return out.NOTHING_WRONG if answer.data["ok"] else out.FOUND_PROBLEMS


def _text(result: CheckResult, width: int) -> str:
    summary = result["summary"]
    lines = [
        f"Project manifest: {result['projectManifest'] or 'none'}",
        f"Package: {result['packageName'] or 'unnamed'}",
        f"Manifests: {result['manifestCount']}",
        "",
        *(f"{_LABELS[f['severity']]:<9}{f['message']}" for f in result["findings"]),
        "",
        f"Summary: {summary['passed']} passed, {count(summary['warnings'], 'warning')}, "
        f"{count(summary['errors'], 'error')}",
    ]
    return "".join(fill(printable(line), width, subsequent_indent=" " * 9) + "\n" for line in lines)
