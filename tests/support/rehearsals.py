"""What a PostgreSQL server really does with a statement, beside what the rehearsal predicts."""

from typing import NamedTuple

import psycopg

from smrt_diag.effects import Step
from smrt_diag.model import Script
from smrt_diag_postgres.rehearsal import rehearse
from tests.support.databases import READER

READ_GRANTS = f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {READER}"
STRONG_MODES = {
    "ShareLock": "SHARE",
    "ShareRowExclusiveLock": "SHARE ROW EXCLUSIVE",
    "ExclusiveLock": "EXCLUSIVE",
    "AccessExclusiveLock": "ACCESS EXCLUSIVE",
}
_RANKS = list(STRONG_MODES.values())
_FILE_NODES = """
SELECT oid, relname, relfilenode FROM pg_class
WHERE relkind IN ('r', 'p', 'm') AND relnamespace = 'public'::regnamespace
"""
_ROWS_READ = "SELECT relname, seq_tup_read FROM pg_stat_xact_user_tables"
_LOCKS = "SELECT relation, mode FROM pg_locks WHERE pid = pg_backend_pid() AND relation IS NOT NULL"


class Result(NamedTuple):
    """What some statements do in one transaction. After a refusal, only its place counts."""

    fails_at: int | None
    locks: dict
    rewrites: set


def _keep_strongest(locks, table, mode):
    if mode in _RANKS:
        locks[table] = max(mode, locks.get(table, mode), key=_RANKS.index)


def really(connection, statements):
    """Run statements in a transaction that is rolled back. Return the result, and any error."""
    with connection.transaction(force_rollback=True):
        before = {oid: rest for oid, *rest in connection.execute(_FILE_NODES)}
        rewrites, nodes = set(), {oid: node for oid, (_, node) in before.items()}
        for place, statement in enumerate(statements):
            try:
                connection.execute(statement)
            except psycopg.Error as error:
                return Result(place, {}, set()), str(error)
            for oid, _, node in connection.execute(_FILE_NODES).fetchall():
                # TRUNCATE gives a table new storage too, but copies no row.
                if nodes.get(oid, node) != node and not statement.startswith("TRUNCATE"):
                    rewrites.add(before[oid][0])
                if oid in nodes:
                    nodes[oid] = node
        locks = {}
        for oid, mode in connection.execute(_LOCKS).fetchall():
            if oid in before:
                _keep_strongest(locks, before[oid][0], STRONG_MODES.get(mode))
    return Result(None, locks, rewrites), ""


def tables_read(connection, statement):
    """Return the tables of which a statement reads rows in order, or None if it is refused."""
    with connection.transaction(force_rollback=True):
        before = dict(connection.execute(_ROWS_READ))
        try:
            connection.execute(statement)
        except psycopg.Error:
            return None
        return {
            name for name, rows in connection.execute(_ROWS_READ) if rows > before.get(name, rows)
        }


def effects_of(session, live, sql, *, in_transaction=False, large_rows=100_000):
    step = Step(Script("migration.sql", sql), begins=in_transaction, commits=in_transaction)
    return rehearse(session, live, [step], large_rows)[0]


def predicted(effects):
    locks, rewrites = {}, set()
    for place, effect in enumerate(effects):
        if effect.failure:
            return Result(place, {}, set())
        for lock in effect.locks:
            _keep_strongest(locks, lock.table.name, lock.mode)
        rewrites.update(table.name for table in effect.rewrites)
    return Result(None, locks, rewrites)
