"""What the proposed SQL will do to the live tables, by the knowledge that migration-check has."""

from collections.abc import Sequence
from importlib import import_module

from smrt_diag import effects
from smrt_diag.dialect import Session
from smrt_diag.diff.report import Step
from smrt_diag.effects import LARGE_TABLE_ROWS, Effect
from smrt_diag.model import Schema, Script


def effects_of(steps: Sequence[Step], session: Session, live: Schema) -> list[list[Effect]]:
    """Return the effects of each step's statements, in its transaction. No row is counted."""
    if session.dialect.effects_module is None:
        return [[] for _ in steps]
    transactions = [None, *(step.repair.transaction for step in steps), None]
    scripts = []
    for place, step in enumerate(steps):
        before, own, after = transactions[place : place + 3]
        sql = "".join(f"{statement}\n;\n" for statement in step.repair.statements)
        scripts.append(
            effects.Step(
                Script("the proposed SQL", sql, continues=place > 0),
                begins=own is not None and own != before,
                commits=own is not None and own != after,
            )
        )
    rehearse = import_module(session.dialect.effects_module).rehearse
    found: list[list[Effect]] = rehearse(
        session, live, scripts, LARGE_TABLE_ROWS, counts_rows=False
    )
    return found
