"""Running a diff the way users do."""

import re
import subprocess
import sys
from contextlib import closing

from smrt_diag.diff.repair import effects, online
from smrt_diag.diff.tools import script_diff, whole_diff

COMMAND = [sys.executable, "-m", "smrt_diag"]


def run_command(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)


def compare(*, as_script=False, **arguments):
    """Return the report for any arguments of `schema_diff`, or the one for `--format sql`."""
    return (script_diff if as_script else whole_diff)(**arguments).report


def diff(folder, database, declared, *, url=None, **options):
    """Compare a database, as the role without grants, with SQL text or another database."""
    if isinstance(declared, str):
        (folder / "schema.sql").write_text(declared, encoding="utf-8")
    schema = "schema.sql" if isinstance(declared, str) else declared.reader_url
    url = url or database.reader_url
    return compare(project=folder, db_url=url, schema=schema, **options)


def call_large(monkeypatch, rows):
    """Have the proposed SQL treat tables as large from this many rows on."""
    for module in (effects, online):
        monkeypatch.setattr(module, "LARGE_TABLE_ROWS", rows)


def headlines(changes):
    return sorted(change.headline for change in changes)


def assert_clean(report):
    assert ([(c.headline, c.expected, c.actual) for c in report.changes], report.unchecked) == (
        [],
        [],
    )


def apply_steps(database, report):
    with closing(database.connect()) as connection:
        for step in report.steps:
            for statement in step.repair.statements:
                assert not re.search(r"\bDROP\b", statement, re.IGNORECASE)
                connection.execute(statement)


def assert_repaired(before, after):
    """Each change that had SQL is gone, and no new one has appeared."""
    covered = {step.change.headline for step in before.steps}
    assert headlines(after.drift) == [h for h in headlines(before.drift) if h not in covered]
