"""The report as an Alembic revision."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from textwrap import indent

from alembic.autogenerate import render_python_code
from alembic.config import Config
from alembic.operations import ops
from alembic.util import format_as_comma
from mako.template import Template  # type: ignore[import-untyped]

from smrt_diag.connection.context import Context
from smrt_diag.dialect import load_dialect
from smrt_diag.diff.formats import phrases
from smrt_diag.diff.report import Report, Step
from smrt_diag.errors import ArgumentError
from smrt_diag.migrations.alembic_revisions import RevisionGraph, load_revisions
from smrt_diag.migrations.histories.alembic import read_progress
from smrt_diag.rows.reader import RowReader
from smrt_diag.text.escaping import printable

_DOWNGRADE = 'raise NotImplementedError("Undoing this revision would drop schema and data.")'
_ALREADY = """\
# A database that never had the drift skips what it has. `--sql` prints every statement.
def already(condition):
    is_offline = op.get_context().as_sql
    return not is_offline and op.get_bind().scalar(sa.text(f"SELECT {condition}"))
"""
_OUTSIDE_TRANSACTION = "with op.get_context().autocommit_block():"
_COMMIT = (_OUTSIDE_TRANSACTION, "    pass  # commits, which releases the locks")
# SQLAlchemy reads ":name" as a parameter, and removes one backslash from "\:name".
_COLON = re.compile(r"(?:(?<![:\w$\\])(?=:[\w$])|(?<=\\))(?=:[\w$]*(?![:\w$]))")


def render_next_revision(report: Report, context: Context) -> str:
    """Render a revision for the context's database, which must be at the project's head."""
    with context.connect() as session:
        progress = read_progress(RowReader(session), context.code_root)
    if progress and progress.graph is None and progress.stamps != []:
        raise ArgumentError(
            "the database has an Alembic history, but its revisions cannot be read, so the new "
            "one's parent is unknown; `smrt-diag migration-status` says why"
        )
    revision = render_alembic(report, context.code_root, progress.graph if progress else None)
    # A revision on top of the head would repeat whatever the pending ones do.
    if progress and progress.stamps and progress.is_up_to_date is False:
        raise ArgumentError(
            "the database is not at Alembic's head; run `alembic upgrade head` first"
        )
    return revision


def render_alembic(report: Report, root: Path, revisions: RevisionGraph | None = None) -> str:
    """Render on top of the project's head, with Alembic's own template: the project's is code.

    The project's revisions are read from `root`, unless they are given.
    """
    if not load_dialect(report.header["databaseType"]).works_with_alembic:
        raise ArgumentError(f"Alembic does not support {report.engine_title}; use --format sql")
    revisions = revisions or load_revisions(root)
    heads = revisions.heads if revisions else ()
    if len(heads) > 1:
        raise ArgumentError(f"Alembic has several heads ({', '.join(heads)}); merge them first")
    upgrade = indent("\n".join(_upgrade_lines(report)), "    ").lstrip()
    template = Path(Config().get_template_directory(), "generic", "script.py.mako")
    revision: str = Template(filename=str(template)).render(
        message="Bring the database up to its declared schema",
        up_revision=sha256(repr((heads, upgrade)).encode()).hexdigest()[:12],
        down_revision=heads[0] if heads else None,
        branch_labels=None,
        depends_on=None,
        create_date=datetime.now(UTC).replace(microsecond=0),
        # The template puts this in its docstring, unquoted.
        comma=lambda head: re.sub(r"[^\w.-]", "_", format_as_comma(head)),
        upgrades=upgrade,
        downgrades=_DOWNGRADE,
    )
    return revision


def _upgrade_lines(report: Report) -> Iterator[str]:
    if any(step.repair.done for step in report.steps):
        yield from _ALREADY.split("\n")
    for transaction, steps in groupby(report.steps, lambda step: step.repair.transaction):
        group = list(steps)
        lines = [line for step in group for line in _step_lines(step)]
        if transaction:
            lines = [*map(_execute, transaction.settings), *lines]
        # Where a transaction does not nest, Alembic's own takes its place.
        if transaction and transaction.nests:
            lines = [_execute(transaction.begin), *lines, _execute(transaction.commit)]
        if transaction and transaction.settings and any(step.cautions for step in group):
            lines = [*_COMMIT, *lines, *_COMMIT]  # it takes long, so it keeps no other's locks
        yield from lines
    for item in phrases.manual_items(report):
        yield from _comments(item)
    if not report.steps:
        yield "pass"


def _step_lines(step: Step) -> list[str]:
    repair = step.repair
    lines = list(map(_execute, repair.statements))
    if lines and (repair.commits or repair.is_solitary):
        lines = _block(_OUTSIDE_TRANSACTION, lines)
    if lines and repair.done:
        condition = f"not already({_escaped(repair.done)!r})"
        if repair.is_for_rerun:
            condition = f"not op.get_context().as_sql and {condition}"
        lines = _block(f"if {condition}:", lines)
    return [*_comments(phrases.remarks(step)), *lines]


def _block(head: str, lines: list[str]) -> list[str]:
    return [head, *(f"    {line}" for line in lines)]


def _escaped(sql: str) -> str:
    return _COLON.sub(r"\\", sql)


def _execute(statement: str) -> str:
    operation = ops.ExecuteSQLOp(_escaped(statement))
    # Alembic puts a comment of its own before and after the call.
    return render_python_code(ops.UpgradeOps([operation])).split("\n")[1].strip()


def _comments(lines: list[str]) -> Iterator[str]:
    return (f"# {printable(part)}" for line in lines for part in line.split("\n"))
