"""Tables with many dead rows, under whatever keeps vacuum from removing them."""

from collections import defaultdict

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.activity import STATS_GRANT, unseen
from smrt_diag_postgres.checks.causes import Culprit, blame
from smrt_diag_postgres.checks.holders import Holder, read_holders
from smrt_diag_postgres.checks.settings import read_settings, require_primary
from smrt_diag_postgres.checks.tables import GROUP, MOST_TABLES, DeadRows, names_of, read_dead_rows

HELD_BACK = Code(
    "postgres_vacuum_held_back",
    "warning",
    "Vacuum has run and left many dead rows, because a transaction or a slot may still need them.",
    "End the transaction, or advance or drop the slot. Until then, no VACUUM helps.",
)
VACUUM_OFF = Code(
    "postgres_table_autovacuum_off",
    "warning",
    "Autovacuum is switched off for a table, and its dead rows are piling up.",
    "Reset the table's autovacuum_enabled, and VACUUM it.",
)
DEAD_ROWS = Code(
    "postgres_dead_rows",
    "info",
    "A table has more dead rows than live ones, and autovacuum has not removed them yet.",
    "If it stays so, VACUUM the table and give autovacuum more workers or a higher cost limit.",
)

_NAME = "dead rows"
_BRIEF_SECONDS = 60  # a query that is at work for less will soon let go
_BRIEF_AGE = 10_000  # a standby that keeps up is always some transactions behind


def run(checkup: Checkup) -> Results:
    require_primary(checkup)  # a standby keeps no counts of dead rows
    tables = checkup.shared(read_dead_rows)
    if not tables:
        return
    holders = [holder for holder in checkup.shared(read_holders) if holder.is_here]
    held: dict[Holder, list[DeadRows]] = defaultdict(list)
    switched_off, waiting = [], []
    for table in tables:
        if holder := next((h for h in holders if _holds(h, table)), None):
            held[holder].append(table)
        elif not table.has_autovacuum:
            switched_off.append(table)
        elif table.dead > table.live:
            waiting.append(table)
    for holder, its_tables in held.items():
        yield blame(checkup, _held_back(holder, its_tables), [holder.culprit])
    server: list[Culprit] = []
    if not checkup.shared(read_settings).has_autovacuum:
        server.append(("setting", "autovacuum"))
    if switched_off:
        yield _switched_off(switched_off)
    if waiting:
        message = f"{_dead(waiting)} in {names_of(waiting)} have not been vacuumed yet."
        sql = [f"VACUUM (ANALYZE) {table.name}" for table in waiting[:MOST_TABLES]]
        yield blame(checkup, Finding(DEAD_ROWS, message, _evidence(waiting), sql=sql), server)
    yield from unseen(_NAME, [holder.session for holder in holders if holder.session])


def _holds(holder: Holder, table: DeadRows) -> bool:
    """Say whether the holder was there when the table was last vacuumed.

    If so, each dead row either outlived that vacuum or is newer than the holder.
    """
    if table.vacuumed is None or (holder.holds_only_catalogs and not table.is_catalog):
        return False
    if holder.began is None:  # slots and standbys do not say since when
        return holder.session is None and (holder.is_abandoned or holder.age >= _BRIEF_AGE)
    session = holder.session
    is_at_work = session is not None and not session.is_idle_in_transaction
    if session and is_at_work and (session.transaction_seconds or 0) < _BRIEF_SECONDS:
        return False
    return holder.began <= table.vacuumed


def _held_back(holder: Holder, tables: list[DeadRows]) -> Finding:
    message = (
        f"Vacuum cannot remove {_dead(tables)} from {names_of(tables)}: "
        f"it is held back by {holder.title}."
    )
    evidence = {**_evidence(tables), "heldBy": [holder.evidence()]}
    advice = f"{holder.remedy.advice} Until then, no VACUUM helps."
    return Finding(HELD_BACK, message, evidence, next_step=advice, sql=holder.remedy.sql)


def _switched_off(tables: list[DeadRows]) -> Finding:
    message = f"Autovacuum is off for {names_of(tables)}, where {_dead(tables)} have piled up."
    sql = []
    for table in tables[:MOST_TABLES]:
        sql.append(f"ALTER TABLE {table.name} RESET (autovacuum_enabled)")
        sql.append(f"VACUUM (ANALYZE) {table.name}")
    advice = f"Unless a load is still under way, run {'; '.join(sql[:2])};"
    return Finding(VACUUM_OFF, message, _evidence(tables), next_step=advice, sql=sql)


def _dead(tables: list[DeadRows]) -> str:
    return f"{sum(table.dead for table in tables):,} dead rows"


def _evidence(tables: list[DeadRows]) -> dict[str, object]:
    return {"count": len(tables), "tables": [table.evidence() for table in tables[:MOST_TABLES]]}


CHECK = Check(
    _NAME, (HELD_BACK, VACUUM_OFF, DEAD_ROWS), Harm.SLOWNESS, run, GROUP, grants=(STATS_GRANT,)
)
