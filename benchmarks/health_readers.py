"""Time job-health and recent-changes on large tables, beside the counts that they cannot avoid."""

import re
import statistics
import tempfile
import time
import tracemalloc
from contextlib import closing, contextmanager
from pathlib import Path

import smrt_diag
from tests.support.databases import ENGINES, Database, postgres_database
from tests.support.health import system_tables

# The status of the nth job, the newest being last. No worker is alive, so running jobs are stuck.
MIXES = {
    "all completed": "'completed'",
    "5% failed, 5% pending, 20 stuck": "CASE WHEN n > {rows} - 20 THEN 'running' WHEN n % 20 = 0"
    " THEN 'failed' WHEN n % 20 = 1 THEN 'pending' ELSE 'completed' END",
    "10% stuck, 50% pending": "CASE WHEN n > {rows} / 2 THEN 'pending' WHEN n % 5 = 0"
    " THEN 'running' ELSE 'completed' END",
}
_RUNS = 5
_BARE_COUNTS = (
    "SELECT status, count(*) FROM _smrt_jobs GROUP BY status",
    "SELECT count(*) FROM _smrt_job_events",
)
_NUMBERS = {
    "sqlite": "(WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {rows})"
    " SELECT n FROM s) AS numbers",
    "postgres": "generate_series(1, {rows}) AS numbers (n)",
    "duckdb": "generate_series(1, {rows}) AS numbers (n)",
}
_IDS = {
    "sqlite": "printf('%032x', n)",
    "postgres": "lpad(to_hex(n), 32, '0')::uuid",
    "duckdb": "lpad(to_hex(n), 32, '0')::uuid",
}
# A week of work, as long as s-m-r-t keeps it, which ended an hour ago.
_AGE = "3600 + ({rows} - n) * 604800.0 / {rows}"
_TIMES = {
    "sqlite": f"strftime('%Y-%m-%dT%H:%M:%fZ', 'now', -({_AGE}) || ' seconds')",
    "postgres": f"now() - ({_AGE}) * interval '1 second'",
    "duckdb": f"make_timestamp(epoch_us(now()) - (({_AGE}) * 1e6)::BIGINT)",
}
_FILL = """
INSERT INTO _smrt_jobs
    (id, slug, object_type, method, args, run_at, status, last_error, worker_id, worker_heartbeat)
SELECT {id}, 's' || n, 'Order', 'send', '{{}}', {time}, {status},
       CASE {status} WHEN 'failed' THEN 'Error: order ' || n || ' was refused' END,
       'worker-' || n % 8, {time}
FROM {numbers};
INSERT INTO _smrt_workers (id, slug, worker_id, heartbeat_at, lease_expires_at)
SELECT {id}, 's' || n, 'worker-' || n, {time}, {time} FROM {numbers} WHERE n < 4;
INSERT INTO _smrt_job_events (id, slug, job_id) SELECT {id}, 's' || n, {id} FROM {numbers};
INSERT INTO _smrt_changes (seq, table_name, row_id, operation, created_at)
SELECT n, 'table' || n % 7, 'r' || n, 'update', {time} FROM {numbers};
"""
_INDEX = re.compile("CREATE (?:UNIQUE )?INDEX[^;]*;")


def table(server_url, engines=ENGINES, sizes=(100_000, 1_000_000)):
    """Print a Markdown table. The target is 1.5 times the bare counts, or 50 ms more than them."""
    print("| Engine | Rows | Jobs | Bare counts | Target | job-health | recent-changes |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for engine in engines:
        for rows in sizes:
            for mix, status in MIXES.items():
                with _new_database(engine, server_url) as database:
                    (bare, _), *ours = measure(fill(database, rows, status), rows)
                cells = [f"{ms:.0f} ms" for ms in (bare, max(1.5 * bare, bare + 50))]
                cells += (f"{ms:.0f} ms, {kib} KiB" for ms, kib in ours)
                print(f"| {engine} | {rows:,} | {mix} | {' | '.join(cells)} |", flush=True)


def fill(database, rows, status):
    """Give a new database `rows` jobs, events and changes."""
    engine = database.engine
    parts = {"id": _IDS[engine], "numbers": _NUMBERS[engine], "time": _TIMES[engine]}
    parts = {name: sql.format(rows=rows) for name, sql in (parts | {"status": status}).items()}
    tables = system_tables(engine)
    database.run(_INDEX.sub("", tables) + _FILL.format(**parts) + "".join(_INDEX.findall(tables)))
    return database.run("VACUUM ANALYZE") if engine == "postgres" else database


def measure(database, rows):
    """Return each call's median milliseconds and peak KiB of Python memory, interleaved."""
    calls = (
        lambda: _bare_counts(database),
        lambda: smrt_diag.job_health(db_url=database.url).data,
        lambda: smrt_diag.recent_changes(db_url=database.url).data,
    )
    (by_status, _), jobs, feed = (call() for call in calls)
    summary, by_status = jobs["summary"], dict(by_status)
    assert (summary["byStatus"], summary["eventCount"]) == (by_status, rows)
    assert (summary["stuck"], len(jobs["jobs"])) == (by_status.get("running", 0), 50)
    assert (feed["cursor"], feed["count"]) == (rows, 200)
    rounds = [[_milliseconds(call) for call in calls] for _ in range(_RUNS)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return list(zip(medians, map(_peak_kibibytes, calls), strict=True))


def _bare_counts(database):
    with closing(database.connect()) as connection:
        return [connection.execute(select).fetchall() for select in _BARE_COUNTS]


def _milliseconds(call):
    started = time.perf_counter()
    call()
    return (time.perf_counter() - started) * 1000


def _peak_kibibytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] // 1024
    finally:
        tracemalloc.stop()


@contextmanager
def _new_database(engine, server_url):
    if engine == "postgres":
        with postgres_database(server_url) as database:
            yield database
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield Database(engine, str(Path(folder, f"app.{engine}")))
