"""Holding a tool's history table against its folder."""

import re
from collections.abc import Iterator
from pkgutil import resolve_name

from smrt_diag.dialect import Session
from smrt_diag.errors import ReadError
from smrt_diag.migrations.folder import Folder, Migration
from smrt_diag.migrations.folders import read_folder
from smrt_diag.migrations.history import History, Ledger
from smrt_diag.migrations.orders import natural_key
from smrt_diag.migrations.records import HistoryTable, Record, renamed_tables, usual_table
from smrt_diag.migrations.standing import Standing, UnreadableHistoryError
from smrt_diag.migrations.table import HISTORIES
from smrt_diag.model import Schema
from smrt_diag.redact import scrub, scrub_error
from smrt_diag.system.textfiles import SCHEMA_LIMIT


def read_standing(session: Session, live: Schema, folder: Folder | None) -> Standing | None:
    """Return how the database stands against a folder, or None if it has no history of it.

    Without a folder, return what a history table says by itself, a failure before all else.
    Raises `UnreadableHistoryError`.
    """
    if folder is None:
        alone = [_alone(history, table) for history, table in history_tables(session, live)]
        return max(alone, key=lambda standing: bool(standing.failed), default=None)
    if folder.history and (own := _own_standing(session, live, folder.history, folder)):
        return own
    if not folder.path.is_dir():
        return None
    # Many folders do not show their tool, and one tool may apply what another wrote.
    is_open = folder.history is None or folder.history.layout.is_plain
    for history, table in history_tables(session, live):
        if history is not folder.history and history.layout.is_plain:
            reread = read_folder(folder.path, folder.root, folder.engine, history)
            if reread.history is not history:
                continue
            records = _records(history, table, reread)
            is_new = is_open and not records and len(reread.steps) == len(folder.steps)
            if is_new or _name_some(records, reread):
                return _compare(history, table, reread, records)
    return None


def history_tables(session: Session, live: Schema) -> Iterator[tuple[History, HistoryTable]]:
    """Yield each tool whose history table is in its usual place."""
    # Rails' table is the same as dbmate's, but has company.
    is_rails = any(name.name == "ar_internal_metadata" for name in live.tables)
    for history in HISTORIES:
        if history.tool == ("dbmate" if is_rails else "Rails") or history.ledger is None:
            continue
        if table := usual_table(live, history.ledger):
            yield history, HistoryTable(session, live, table, history.ledger)


def _own_standing(
    session: Session, live: Schema, history: History, folder: Folder
) -> Standing | None:
    """Use the table of the folder's tool: the usual one, or the only one that names its files."""
    ledger = history.ledger
    if ledger is None:
        return None
    usual = usual_table(live, ledger)
    standing = None
    if usual:
        table = HistoryTable(session, live, usual, ledger)
        records = _records(history, table, folder)
        standing = _compare(history, table, folder, records)
        if _name_some(records, folder):
            return standing
    matching = []
    for other in renamed_tables(live, ledger):
        # Under the usual name in another schema, it is another tenant's or another app's.
        if usual is None or other.name.name != usual.name.name:
            table = HistoryTable(session, live, other, ledger)
            if _name_some(records := _records(history, table, folder), folder):
                matching.append(_compare(history, table, folder, records))
    return matching[0] if len(matching) == 1 else standing


def _name_some(records: list[Record], folder: Folder) -> bool:
    keys = {step.key for step in folder.steps}
    return any(record.key in keys for record in records)


def _records(history: History, table: HistoryTable, folder: Folder | None) -> list[Record]:
    ledger = table.ledger
    try:
        if ledger.records:
            records: list[Record] = resolve_name(ledger.records)(table, folder)
            return records
        return [Record(str(key)) for (key,) in table.select(ledger.columns[0])]
    except ReadError as error:
        if error.reason == "connection-lost":
            raise
        grant = _grant(table) if error.reason == "no-grant" else None
        name = table.live.display(table.table.name)
        raise UnreadableHistoryError(history.tool, name, error, grant) from None


def _grant(table: HistoryTable) -> str:
    quote = table.session.dialect.quote
    ((login,),) = table.session.fetch("SELECT current_user")
    schema = table.table.name.schema
    if schema == table.live.default_schema:
        return f"GRANT SELECT ON {table.quoted} TO {quote(login)};"
    events = table.beside("events") if schema == table.ledger.schema else None
    tables = f"{table.quoted}, {events.quoted}" if events else table.quoted
    usage = f"GRANT USAGE ON SCHEMA {quote(schema)} TO {quote(login)};"
    return f"{usage} GRANT SELECT ON {tables} TO {quote(login)};"


def _alone(history: History, table: HistoryTable) -> Standing:
    records = _records(history, table, None)
    failed = [record for record in records if record.failed]
    is_countable = not any(record.covers_earlier and record.has_file for record in records)
    return Standing(
        history.tool,
        table.live.display(table.table.name),
        sum(record.has_file and not record.failed for record in records) if is_countable else None,
        None,
        [scrub(record.key) for record in failed],
        errors={scrub(r.key): scrub_error(r.error) for r in failed if r.error},
    )


def _compare(
    history: History, table: HistoryTable, folder: Folder, records: list[Record]
) -> Standing:
    by_key = {record.key: record for record in records}
    names = {step.key: step.name for step in folder.steps}
    strays = [r.key for r in by_key.values() if r.has_file and not r.failed and r.key not in names]
    squashed, baseline = _squash(
        folder, strays, list(by_key) if table.ledger.order or table.ledger.records else []
    )
    steps = _steps(folder, by_key, baseline)
    done = _done(steps, by_key, baseline)
    changed = _edited(table.ledger, folder, by_key)
    done -= {step.key for step in changed if step.kind == "repeatable"}
    failed = [record for record in by_key.values() if record.failed]
    waiting = _waiting(steps, done)
    skipped = _skipped(folder, waiting, records)
    due = {step.key for step in waiting} - {step.key for step in skipped}
    is_behind = any(step.kind != "repeatable" for step in waiting if step.key in due)
    # A callback is written for the newest schema, so a database that is behind had an older one.
    has_called_back = bool(done) and not is_behind
    failed_names = {r.key: names.get(r.key) or scrub(r.key) for r in failed}
    return Standing(
        history.tool,
        table.live.display(table.table.name),
        len(done),
        [step.name for step in waiting if step.key in due and step.key not in failed_names],
        list(failed_names.values()),
        [step.name for step in changed if step.kind != "repeatable"],
        [scrub(key) for key in strays],
        [step.name for step in skipped],
        [scrub(key) for key in strays if key not in squashed],
        {failed_names[r.key]: scrub_error(r.error) for r in failed if r.error},
        folder,
        [
            s
            for s in steps
            if (has_called_back or s.is_code if s.kind == "callback" else s.key in done)
        ],
        [s for s in steps if (bool(due) if s.kind == "callback" else s.key in due)],
        [step for step in changed if step.kind == "repeatable"]
        + [step for step in steps if step.kind == "callback" and done and is_behind],
    )


def _squash(
    folder: Folder, strays: list[str], order_run: list[str]
) -> tuple[set[str], Migration | None]:
    """Return the keys without a file that a squash explains, and what replaced them."""
    recorded = [step for step in folder.steps if step.kind in ("versioned", "checkpoint")]
    baselines = [
        step
        for step in recorded
        if step is recorded[0]
        or step.kind == "checkpoint"
        or re.search("squash|baseline", step.name)
    ]
    squashed: set[str] = set()
    replacement = None
    for baseline in baselines if strays else []:
        earlier = order_run[: order_run.index(baseline.key)] if baseline.key in order_run else []
        before = {key for key in strays if _is_before(key, baseline.key)}.union(earlier)
        if newly := before.intersection(strays) - squashed:
            squashed |= newly
            replacement = baseline
    return squashed, replacement


def _is_before(key: str, other: str) -> bool:
    """Compare two versions. Keys that are mere names have no order."""
    return key[:1].isdigit() and other[:1].isdigit() and natural_key(key) < natural_key(other)


def _steps(
    folder: Folder, by_key: dict[str, Record], baseline: Migration | None
) -> list[Migration]:
    """Return the steps on this database's way: from the checkpoint where it began, if any."""
    if not by_key:
        return folder.migrations
    if baseline and baseline.kind == "checkpoint":
        return folder.starting_at(baseline)
    begun = [step for step in folder.steps if step.kind == "checkpoint" and step.key in by_key]
    return folder.starting_at(begun[0] if begun else None)


def _done(
    steps: list[Migration], by_key: dict[str, Record], baseline: Migration | None
) -> set[str]:
    """Return the keys of the steps that count as applied."""
    marks = [record.key for record in by_key.values() if record.covers_earlier]
    done = set()
    for step in steps:
        if step.kind == "callback":
            continue
        if step.key in by_key:
            is_done = not by_key[step.key].failed
        else:
            is_covered = step.kind != "repeatable" and any(_is_before(step.key, m) for m in marks)
            is_done = is_covered or step is baseline
        if is_done:
            done.add(step.key)
    return done


def _waiting(steps: list[Migration], done: set[str]) -> list[Migration]:
    """Return what is not applied, but for conditional steps that the tool has already passed."""
    last_done = max((place for place, step in enumerate(steps) if step.key in done), default=-1)
    return [
        step
        for place, step in enumerate(steps)
        if step.kind != "callback" and step.key not in done
        if not (step.is_conditional and place < last_done)
    ]


def _skipped(folder: Folder, waiting: list[Migration], records: list[Record]) -> list[Migration]:
    versions = [r.key for r in records if r.key[:1].isdigit() and not r.failed]
    if not (folder.skips_older and versions):
        return []
    newest = max(versions, key=natural_key)
    failed = {record.key for record in records if record.failed}
    return [step for step in waiting if _is_before(step.key, newest) and step.key not in failed]


def _edited(ledger: Ledger, folder: Folder, by_key: dict[str, Record]) -> list[Migration]:
    applied = {key: record for key, record in by_key.items() if not record.failed}
    if ledger.edited:
        edited: list[Migration] = resolve_name(ledger.edited)(folder, applied)
        return edited
    if not ledger.algorithm:
        return []
    return [
        step
        for step in folder.steps
        if step.key in applied and (checksum := applied[step.key].checksum)
        if checksum not in _checksums(step, ledger.algorithm)
    ]


def _checksums(step: Migration, algorithm: str) -> Iterator[str]:
    """Yield a file's hash, then those with other line ends, which a checkout may have changed."""
    import hashlib

    with step.file.open("rb") as file:
        content = file.read(SCHEMA_LIMIT)
    yield hashlib.new(algorithm, content, usedforsecurity=False).hexdigest()
    with_lf = content.replace(b"\r\n", b"\n")
    for variant in (with_lf, with_lf.replace(b"\n", b"\r\n")):
        yield hashlib.new(algorithm, variant, usedforsecurity=False).hexdigest()
