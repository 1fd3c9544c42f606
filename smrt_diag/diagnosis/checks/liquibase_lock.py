"""Liquibase's lock, which stays when its holder is killed and keeps every later run waiting."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, NotApplicableError, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.rows.spec import TableSpec
from smrt_diag.rows.values import HOUR

LOCK_HELD = Code(
    "migration_lock_held",
    "warning",
    "Liquibase has held its lock for over an hour. Every app that starts waits for it.",
    "If no deploy is under way, run `liquibase release-locks`.",
)

_NAMES = ("databasechangeloglock", "DATABASECHANGELOGLOCK")


def run(checkup: Checkup) -> Results:
    found = checkup.session.find_in_any_schema(_NAMES)
    if not found:
        raise NotApplicableError
    from smrt_diag.rows.live_table import LiveTable

    for stored in {table.name: table for table in found}.values():
        label = ".".join(stored.name)
        spec = TableSpec(label, consulted=("locked", "lockgranted"))
        locks = LiveTable(checkup.reader, spec, stored)
        granted = locks.instant("lockgranted")
        is_old = locks.is_true("locked") & (granted < checkup.now - HOUR)
        for (since,) in locks.fetch(locks.select(granted).where(is_old).limit(1)):
            yield Finding(
                LOCK_HELD,
                f"Liquibase's lock in {label} is still held",
                {"table": label},
                [f"it was taken {checkup.ago(since)}, if its time, which has no zone, is UTC"],
            )


CHECK = Check(
    "Liquibase's lock",
    (LOCK_HELD,),
    Harm.WRONG_SCHEMA,
    run,
    group="migrations",
    grants=("SELECT on databasechangeloglock",),
)
