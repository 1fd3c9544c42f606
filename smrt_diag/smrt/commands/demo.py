"""`demo`."""

import shlex
import tempfile
from pathlib import Path

import click

from smrt_diag.cli import output as out
from smrt_diag.cli.doctor import diagnose
from smrt_diag.deploy.formats.text import render_text as render_check
from smrt_diag.deploy.tools import migration_check
from smrt_diag.diagnosis.formats.text import render_text as render_diagnosis
from smrt_diag.diff.formats.text import render_text as render_diff
from smrt_diag.diff.tools import whole_diff
from smrt_diag.smrt.demo.build import DATABASE, NEXT_DEPLOY, build_demo
from smrt_diag.text.escaping import printable


@click.command("demo")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
def command(folder: Path | None) -> int:
    """Build a sample s-m-r-t app with planted faults, and diagnose it.

    DIR must be new or empty. Default: a new temporary folder.
    """
    folder = (folder or Path(tempfile.mkdtemp(prefix="smrt-diag-demo-"))).absolute()
    build_demo(folder)
    width, paint = out.screen()
    # Named outright, since a variable in the shell may name the user's own database.
    report = whole_diff(project=folder, db_url=DATABASE).report
    diagnosis = diagnose(project=folder, db_url=DATABASE)["data"]
    out.emit(f"{paint('$ smrt-diag db:diff', 'cyan')}\n{render_diff(report, width, paint)}\n")
    out.emit(
        f"{paint('$ smrt-diag doctor', 'cyan')}\n{render_diagnosis(diagnosis, width, paint)}\n"
    )
    check = migration_check.run(files=[NEXT_DEPLOY], project=folder, db_url=DATABASE).data
    typed = paint(f"$ smrt-diag migration-check {NEXT_DEPLOY}", "cyan")
    out.emit(f"{typed}\n{render_check(check, width, paint)}\n")
    out.emit(
        "The sample app is yours to explore:\n"
        f"  cd {printable(shlex.quote(str(folder)))}\n"
        "  smrt-diag job-health --limit 5\n"
        "  smrt-diag doctor --format html --output report.html\n"
    )
    return out.NOTHING_WRONG
