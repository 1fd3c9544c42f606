"""The ages of transaction IDs and of multixacts, in every database, and what keeps them old."""

from typing import NamedTuple

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.wording import listed
from smrt_diag_postgres.checks.causes import blame
from smrt_diag_postgres.checks.holders import Holder, Remedy, read_holders
from smrt_diag_postgres.checks.settings import Settings, read_settings
from smrt_diag_postgres.checks.tables import GROUP, is_selected, names_of, place

FREEZING_BEHIND = Code(
    "postgres_freezing_behind",
    "warning",
    "Rows are twice as old, in transactions or multixacts, as autovacuum should let them become.",
    "Remove what holds vacuum back, then VACUUM the oldest tables.",
)
WRAPAROUND = Code(
    "postgres_wraparound",
    "error",
    "Rows are 1.5 billion transactions or multixacts old. Near 2.1 billion, writes are refused.",
    "Remove what holds vacuum back, then run a plain VACUUM in each old database.",
)

_DANGEROUS_AGE = 1_500_000_000
_MOST_TABLES = 10


class _Counter(NamedTuple):
    noun: str
    at_the_end: str
    database_age: str
    table_age: str


_TRANSACTIONS = _Counter(
    "transaction ID", "refuses writes", "age(datfrozenxid)", "age(c.relfrozenxid)"
)
_MULTIXACTS = _Counter(
    "multixact",
    "refuses shared row locks, which foreign keys need",
    "mxid_age(datminmxid)",
    "mxid_age(c.relminmxid)",
)


class _Table(NamedTuple):
    name: str
    root: str | None
    age: int
    is_temporary: bool


def run(checkup: Checkup) -> Results:
    settings = checkup.shared(read_settings)
    # The server stops this far short of 2^31.
    limit = 2**31 - 1 - (3_000_000 if checkup.session.version >= (14,) else 1_000_000)
    for counter, max_age in (
        (_TRANSACTIONS, settings.freeze_max_age),
        (_MULTIXACTS, settings.multixact_freeze_max_age),
    ):
        too_old = min(2 * max_age, _DANGEROUS_AGE)
        ages = dict(checkup.session.fetch(_DATABASES.format(age=counter.database_age)))
        rows = checkup.session.fetch(_TABLES.format(age=counter.table_age, too_old=too_old))
        tables = [_Table(*row) for row in rows]
        if tables:
            ages[settings.database] = max(ages[settings.database], tables[0].age)
        age = max(ages.values())
        if counter is _TRANSACTIONS or age >= too_old:
            checkup.gauges.append({"label": f"{counter.noun}s", "used": age, "limit": limit})
        if age < too_old:
            continue
        databases = sorted((name for name in ages if ages[name] >= too_old), key=lambda n: -ages[n])
        tables = [table for table in tables if is_selected(checkup, table)]
        holders = []
        if counter is _TRANSACTIONS:
            holders = [holder for holder in checkup.shared(read_holders) if 2 * holder.age >= age]
        remedy = _remedy(settings, databases, tables, holders)
        finding = _finding(counter, age, limit - age, databases, tables, holders)
        finding = finding._replace(next_step=remedy.advice, sql=remedy.sql)
        yield blame(checkup, finding, [holder.culprit for holder in holders])


def _finding(
    counter: _Counter,
    age: int,
    left: int,
    databases: list[str],
    tables: list[_Table],
    holders: list[Holder],
) -> Finding:
    if left > 0:
        message = f"{left:,} {counter.noun}s are left before the server {counter.at_the_end}."
    else:
        message = f"The server has run out of {counter.noun}s, and {counter.at_the_end}."
    if holders:
        message += f" Vacuum is held back by {listed([h.title for h in holders], EXAMPLES)}."
    elif tables:
        message += f" The oldest rows here are in {names_of(tables)}."
    else:
        message += f" The oldest rows are in the database {databases[0]}."
    details = [f"The age is {age:,}. Databases that need a vacuum: {listed(databases)}."]
    evidence = {
        "counter": counter.noun,
        "age": age,
        "left": max(left, 0),
        "databases": databases,
        "tables": [place(table) for table in tables[:_MOST_TABLES]],
        "heldBy": [holder.evidence() for holder in holders],
    }
    code = WRAPAROUND if age >= _DANGEROUS_AGE else FREEZING_BEHIND
    return Finding(code, message, evidence, details)


def _remedy(
    settings: Settings, databases: list[str], tables: list[_Table], holders: list[Holder]
) -> Remedy:
    steps = [holder.remedy.advice for holder in holders[:EXAMPLES]]
    if temporary := [table.name for table in tables if table.is_temporary]:
        steps.append(
            f"No other session can vacuum {listed(temporary, EXAMPLES)}: close the session that "
            "made it, or drop it if that session is gone."
        )
    # VACUUM FULL needs a transaction ID itself, and FREEZE does more work than is needed.
    where = "on the primary, " if settings.is_standby else ""
    # template0 takes no connections, so only autovacuum can reach it.
    if reachable := [name for name in databases if name != "template0"]:
        steps.append(
            f"{'Then, as' if steps else 'As'} a superuser, {where}run a plain VACUUM, without FULL "
            f"or FREEZE, in each of these databases: {listed(reachable)}."
        )
    else:
        steps.append("Autovacuum freezes template0. The server's log says why it has not.")
    if holders or settings.is_standby:
        return Remedy(" ".join(steps))  # a VACUUM would achieve nothing yet
    statements = [f"VACUUM {table.name}" for table in tables if not table.is_temporary]
    return Remedy(" ".join(steps), ("VACUUM",) if tables[_MOST_TABLES:] else tuple(statements))


CHECK = Check("wraparound", (FREEZING_BEHIND, WRAPAROUND), Harm.OUTAGE, run, GROUP)

# A connection limit of -2 marks a database whose DROP was interrupted; the server ignores its age.
_DATABASES = "SELECT datname::text, {age} FROM pg_database WHERE datconnlimit <> -2"

# A TOAST table is vacuumed with its owner, and goes by its name.
_TABLES = """
SELECT coalesce(owner.oid, c.oid)::regclass::text,
       pg_partition_root(coalesce(owner.oid, c.oid))::text,
       max({age}), bool_or(c.relpersistence = 't')
FROM pg_class c LEFT JOIN pg_class owner ON owner.reltoastrelid = c.oid
WHERE c.relkind IN ('r', 'm', 't') AND c.relfrozenxid <> 0 AND {age} >= {too_old}
GROUP BY 1, 2 ORDER BY 3 DESC, 1
"""
