"""How long the proposed SQL stalls a writer, beside the plain SQL and a reference online script."""

import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

from tests.support.databases import postgres_database
from tests.support.diffs import run_command
from tests.support.psql import run_script

_TABLES = """
CREATE TABLE customers (id int PRIMARY KEY);
CREATE TABLE orders (id int PRIMARY KEY, customer int, code text, total int);
"""
_ROWS = """
INSERT INTO customers SELECT generate_series(0, 999);
INSERT INTO orders SELECT n, n % 1000, md5(n::text), 1 + n % 500 FROM generate_series(1, {}) AS n;
"""
_PLAIN = """
ALTER TABLE orders ALTER total SET NOT NULL;
CREATE INDEX by_customer ON orders (customer);
ALTER TABLE orders ADD CONSTRAINT one_code UNIQUE (code);
ALTER TABLE orders ADD CONSTRAINT positive CHECK (total > 0);
ALTER TABLE orders ADD CONSTRAINT buyer FOREIGN KEY (customer) REFERENCES customers;
"""
_REFERENCE = """
SET lock_timeout = '2s';
ALTER TABLE orders ADD CONSTRAINT filled CHECK (total IS NOT NULL) NOT VALID;
ALTER TABLE orders ADD CONSTRAINT positive CHECK (total > 0) NOT VALID;
ALTER TABLE orders ADD CONSTRAINT buyer FOREIGN KEY (customer) REFERENCES customers NOT VALID;
ALTER TABLE orders VALIDATE CONSTRAINT filled;
ALTER TABLE orders VALIDATE CONSTRAINT positive;
ALTER TABLE orders VALIDATE CONSTRAINT buyer;
ALTER TABLE orders ALTER total SET NOT NULL;
ALTER TABLE orders DROP CONSTRAINT filled;
CREATE INDEX CONCURRENTLY by_customer ON orders (customer);
CREATE UNIQUE INDEX CONCURRENTLY one_code ON orders (code);
ALTER TABLE orders ADD CONSTRAINT one_code UNIQUE USING INDEX one_code;
"""
_UNDO = """
DROP INDEX by_customer;
ALTER TABLE orders ALTER total DROP NOT NULL,
    DROP CONSTRAINT one_code, DROP CONSTRAINT positive, DROP CONSTRAINT buyer;
DELETE FROM orders WHERE id < 0;
CHECKPOINT;
"""
_PAUSE_SECONDS = 0.005


def table(server_url, runs, rows=2_000_000):
    """Print a Markdown table. The target is twice the stall of the reference."""
    with postgres_database(server_url) as database, tempfile.TemporaryDirectory() as folder:
        schema = Path(folder, "schema.sql")
        schema.write_text(_TABLES + _PLAIN)
        database.run(_TABLES + _ROWS.format(rows)).run("VACUUM ANALYZE")
        diff = ("db:diff", "--db-url", database.url, "--schema", schema, "--format", "sql")
        scripts = {"Proposed": run_command(*diff).stdout, "Reference": _REFERENCE, "Plain": _PLAIN}
        stalls = {name: [] for name in scripts}
        for run in range(runs):
            for name in reversed(scripts) if run % 2 else scripts:
                stalls[name].append(_longest_insert(database, scripts[name]))
                assert run_command(*diff).returncode == 0, f"{name} SQL left drift"
                database.run(_UNDO)
    print(f"| SQL on {rows:,} rows | Longest insert, median of {runs} | Least | Most |")
    print("|---|--:|--:|--:|")
    for name, seconds in stalls.items():
        figures = (statistics.median(seconds), min(seconds), max(seconds))
        print(f"| {name} | {' | '.join(f'{1000 * one:,.0f} ms' for one in figures)} |")


def _longest_insert(database, script):
    """Run a script while another session inserts rows, and return its longest wait in seconds."""
    waits, is_over = [], threading.Event()

    def write(connection):
        for number in count(1):
            started = time.perf_counter()
            connection.execute("INSERT INTO orders VALUES (%s, 1, %s, 1)", [-number, str(number)])
            waits.append(time.perf_counter() - started)
            if is_over.wait(_PAUSE_SECONDS):
                return

    with database.connect() as connection, ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write, connection)
        try:
            run_script(database, script)
        finally:
            is_over.set()
        writer.result()
    return max(waits)
