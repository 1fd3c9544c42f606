"""Time job-health and recent-changes on large tables, beside the counts that they cannot avoid.

python -m benchmarks.health_readers [--rows 100000 1000000] [--engines sqlite duckdb postgres]
"""

import argparse
import statistics
import tempfile
import time
import tracemalloc
from contextlib import ExitStack, closing
from pathlib import Path

import smrt_diag
from tests.support.databases import ENGINES, Database, postgres_database
from tests.support.health import system_tables
from tests.support.postgres import find_binaries, throwaway_server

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
# A week of work, as long as s-m-r-t keeps it.
_TIMES = {
    "sqlite": "strftime('%Y-%m-%dT%H:%M:%fZ', 'now', (({age}) * -1) || ' seconds')",
    "postgres": "now() - ({age}) * interval '1 second'",
    "duckdb": "make_timestamp(epoch_us(now()) - (({age}) * 1e6)::BIGINT)",
}
_FILL = """
INSERT INTO _smrt_jobs (id, slug, object_type, method, args, run_at, status, last_error)
SELECT {id}, 's' || n, 'Order', 'send', '{{}}', {time},
       CASE WHEN n > {rows} - 20 THEN 'running' WHEN n % 20 = 0 THEN 'failed'
            WHEN n % 20 = 1 THEN 'pending' ELSE 'completed' END,
       CASE WHEN n % 20 = 0 THEN 'Error: order ' || n || ' was refused' END
FROM {numbers};
INSERT INTO _smrt_job_events (id, slug, job_id) SELECT {id}, 's' || n, {id} FROM {numbers};
INSERT INTO _smrt_changes (seq, table_name, row_id, operation, created_at)
SELECT n, 'table' || n % 7, 'r' || n, 'update', {time} FROM {numbers};
"""


def build_tables(database, rows):
    """Fill a new database with `rows` jobs, events and changes."""
    engine = database.engine
    fill = _FILL.format(
        rows=rows,
        id=_IDS[engine],
        numbers=_NUMBERS[engine].format(rows=rows),
        time=_TIMES[engine].format(age=f"({rows} - n) * 604800.0 / {rows}"),
    )
    database.run(system_tables(engine) + fill)
    return database.run("VACUUM ANALYZE") if engine == "postgres" else database


def bare_counts(database):
    with closing(database.connect()) as connection:
        return [connection.execute(select).fetchall() for select in _BARE_COUNTS]


def measure(database, rows):
    """Return each call's median milliseconds and peak KiB of Python memory, interleaved."""
    calls = {
        "bare counts": lambda: bare_counts(database),
        "job-health": lambda: smrt_diag.job_health(db_url=database.url).data,
        "recent-changes": lambda: smrt_diag.recent_changes(db_url=database.url).data,
    }
    summary, feed = calls["job-health"]()["summary"], calls["recent-changes"]()
    assert (summary["total"], summary["eventCount"], summary["stuck"]) == (rows, rows, 20)
    assert (feed["cursor"], feed["count"]) == (rows, 200)
    times = {name: [] for name in calls}
    for _ in range(_RUNS):
        for name, call in calls.items():
            started = time.perf_counter()
            call()
            times[name].append((time.perf_counter() - started) * 1000)
    return {name: (statistics.median(times[name]), _peak(calls[name])) for name in calls}


def _peak(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] // 1024
    finally:
        tracemalloc.stop()


def run(engines=ENGINES, sizes=(100_000, 1_000_000)):
    """Yield the lines of a Markdown table."""
    yield "| Engine | Rows | Bare counts | Target | job-health | recent-changes |"
    yield "|---|--:|--:|--:|--:|--:|"
    for engine in engines:
        for rows in sizes:
            with ExitStack() as stack:
                results = measure(build_tables(_new_database(engine, stack), rows), rows)
            bare = results.pop("bare counts")[0]
            target = max(1.5 * bare, bare + 50)
            ours = " | ".join(f"{ms:.0f} ms, {kib} KiB" for ms, kib in results.values())
            yield f"| {engine} | {rows:,} | {bare:.0f} ms | {target:.0f} ms | {ours} |"


def _new_database(engine, stack):
    if engine == "postgres":
        server = stack.enter_context(throwaway_server(find_binaries()))
        return stack.enter_context(postgres_database(server.url))
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    return Database(engine, str(Path(folder, f"app.{engine}")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--engines", choices=ENGINES, nargs="+", default=ENGINES)
    arguments = parser.parse_args()
    for line in run(arguments.engines, arguments.rows):
        print(line, flush=True)
