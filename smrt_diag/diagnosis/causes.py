"""Tying an error to the table or column that the diff shows missing, and that to a migration."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from smrt_diag.change import Change
from smrt_diag.codes import findings
from smrt_diag.diagnosis.checkup import EXAMPLES, Checkup, first_line
from smrt_diag.diagnosis.complaints import bare_name, complaint_in
from smrt_diag.diagnosis.history import Unapplied
from smrt_diag.smrt.checks.failures import FailureGroup, outcome
from smrt_diag.text.wording import with_rest


class Suspects(NamedTuple):
    """What may explain a failure."""

    drift: Sequence[Change]
    unapplied: Sequence[Unapplied]
    live_tables: Collection[str]  # bare names in lower case
    provenance: str


def tie_failures_to_drift(
    checkup: Checkup, groups: Sequence[FailureGroup], suspects: Suspects
) -> tuple[list[FailureGroup], list[Change]]:
    """Make one finding of each cause, and return the failures and the drift that are left."""
    drift = suspects.drift
    missing = [c for c in drift if c.status == "missing" and c.kind in ("table", "view", "column")]
    by_cause: dict[tuple[int, ...], list[FailureGroup]] = {}
    for group in groups:
        by_cause.setdefault(_causes(group.text, missing, suspects.live_tables), []).append(group)
    unexplained = by_cause.pop((), [])
    for places, broken in by_cause.items():
        _report(checkup, [missing[place] for place in places], broken, suspects)
    explained = {id(missing[place]) for places in by_cause for place in places}
    return unexplained, [change for change in drift if id(change) not in explained]


def _causes(error: str, missing: Sequence[Change], live_tables: Collection[str]) -> tuple[int, ...]:
    """Return the places of the changes that the error may be about."""
    complaint = complaint_in(error)
    if complaint is None:
        return ()
    tables = {place: bare_name(change.table) for place, change in enumerate(missing)}
    places = [
        place
        for place, change in enumerate(missing)
        if complaint.column == (change.name.lower() if change.kind == "column" else None)
    ]
    table = complaint.qualifier if complaint.qualifier in live_tables else complaint.table
    if table:
        return tuple(place for place in places if tables[place] == table)
    return tuple([place for place in places if _names(error, tables[place])] or places)


def _names(text: str, name: str) -> bool:
    """Say whether a text holds a name, also as part of one such as add_orders_gift_note."""
    return re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", text, re.IGNORECASE) is not None


def _migration_for(change: Change, suspects: Suspects) -> tuple[Unapplied | None, bool]:
    """Return the migration that should have made the change, and whether it names it."""
    table, unapplied = bare_name(change.table), suspects.unapplied
    name = change.name if change.kind == "column" else table
    on_table = [migration for migration in unapplied if _names(migration.text, table)]
    # A revision's source always names the table; a record's title may have only the column.
    others = [other for other in suspects.live_tables if not _names(name, other)]
    records = [
        migration
        for migration in unapplied
        if migration.state != "revision" and not any(_names(migration.text, t) for t in others)
    ]
    if named := next((m for m in (*on_table, *records) if _names(m.text, name)), None):
        return named, True
    failed = [migration for migration in unapplied if migration.state == "failed"]
    only = (group[0] for group in (on_table, failed, unapplied) if len(group) == 1)
    return next(only, None), False


def _report(
    checkup: Checkup, causes: Sequence[Change], groups: Sequence[FailureGroup], suspects: Suspects
) -> None:
    kind = causes[0].kind
    names = [f"{c.table}.{c.name}" if kind == "column" else c.table for c in causes]
    totals: dict[str, FailureGroup] = {}
    for group in groups:
        totals.setdefault(group.work.noun, FailureGroup(group.work, group.text)).absorb(group)
    details = [f"error: {first_line(groups[0].error)}"]
    details += (total.occurrences(checkup) for total in totals.values())
    migration, is_named = _migration_for(causes[0], suspects)
    next_step = None
    if migration:
        details.append(f"{'cause' if is_named else 'likely cause'}: {migration.story}")
        next_step = f"{migration.remedy}, then retry what failed."
        if is_named and migration.finding in checkup.findings:
            checkup.findings.remove(migration.finding)
    what = " or ".join(with_rest(names[:EXAMPLES], len(names)))
    checkup.find(
        findings.DRIFT_BREAKS_WORK,
        f"{' and '.join(map(outcome, totals.values()))} because {kind} {what} is missing",
        details,
        {
            "missing": [{"kind": kind, "table": c.table, "name": c.name} for c in causes],
            "failures": [total.evidence() for total in totals.values()],
            "migration": migration and migration.evidence,
            "migrationNamesIt": is_named,
        },
        provenance=suspects.provenance,
        next_step=next_step,
    )
