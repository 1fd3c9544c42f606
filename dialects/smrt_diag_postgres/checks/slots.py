"""Replication slots that keep WAL or old rows for a consumer that does not come for them."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.wording import byte_size
from smrt_diag_postgres.checks.causes import Culprit, blame
from smrt_diag_postgres.checks.holders import Slot, read_slots
from smrt_diag_postgres.checks.settings import REPLICATION_GROUP, Settings, read_settings

SLOT_BEHIND = Code(
    "postgres_slot_behind",
    "warning",
    "A replication slot keeps more WAL than max_wal_size, or keeps old rows from vacuum.",
    "Start its consumer again, or drop the slot if that is gone. Set max_slot_wal_keep_size.",
)
SLOT_LOST = Code(
    "postgres_slot_lost",
    "error",
    "A replication slot was invalidated, so its consumer cannot catch up through it.",
    "Drop the slot, and set the consumer up again from a new copy.",
)


def run(checkup: Checkup) -> Results:
    settings = checkup.shared(read_settings)
    for slot in checkup.shared(read_slots):
        finding = _lost(slot) if slot.wal_status == "lost" else _behind(slot, settings)
        if finding:
            culprits: list[Culprit] = [("slot", slot.name)]
            if slot.pid:
                culprits.append(("process", slot.pid))
            yield blame(checkup, finding, culprits)


def _lost(slot: Slot) -> Finding:
    message = f"The {slot.kind} replication slot {slot.name} is lost: its consumer cannot catch up."
    advice = (
        f"The slot is of no more use: run {slot.drop_sql}; Then set its consumer up again from "
        "a new copy, unless that is a standby which can get the missing WAL from an archive."
    )
    return Finding(SLOT_LOST, message, _evidence(slot), next_step=advice, sql=[slot.drop_sql])


def _behind(slot: Slot, settings: Settings) -> Finding | None:
    harms = []
    is_about_to_be_lost = slot.wal_status == "unreserved"
    # A logical slot that is in use moves on only from time to time.
    allowed_bytes = settings.max_wal_bytes * (2 if slot.pid else 1)
    if slot.retained_bytes > allowed_bytes or is_about_to_be_lost:
        harms.append(f"keeps {byte_size(slot.retained_bytes)} of WAL on the disk")
    if 2 * slot.age > settings.freeze_max_age:
        harms.append(f"holds vacuum back by {slot.age:,} transactions")
    if not harms:
        return None
    message = f"T{slot.title[1:]} {' and '.join(harms)}."
    details = []
    if is_about_to_be_lost:
        details.append("It is past max_slot_wal_keep_size, and the next checkpoint invalidates it.")
    return Finding(SLOT_BEHIND, message, _evidence(slot), details, next_step=slot.remedy.advice)


def _evidence(slot: Slot) -> dict[str, object]:
    return {
        "slot": slot.name,
        "type": slot.kind,
        "active": slot.pid is not None,
        "walStatus": slot.wal_status,
        "retainedBytes": slot.retained_bytes,
        "age": slot.age,
    }


CHECK = Check("replication slots", (SLOT_BEHIND, SLOT_LOST), Harm.OUTAGE, run, REPLICATION_GROUP)
