"""For the SQLite tests: booting a script, folder fingerprints, and an app that holds a file."""

import hashlib
import subprocess
import sys
from contextlib import contextmanager

from smrt_diag.dialect import Limits, load_dialect
from smrt_diag.model import Schema, Script

# Run and then killed, this leaves a file with half of an UPDATE in it.
HOT_JOURNAL = """
    PRAGMA cache_size = 1;
    CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200)
        SELECT 'old' AS a, zeroblob(1000) AS padding FROM n;
    BEGIN; UPDATE t SET a = 'new';
"""
_APP = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.executescript(sys.argv[2])
print(flush=True)
for line in sys.stdin:
    connection.executescript(line)
    print(flush=True)
connection.close()
"""


def differences(report):
    return [change.headline for change in report.changes] + report.unchecked


def boot(sql, seconds=10):
    scripts = [Script("schema.sql", sql)]
    return load_dialect("sqlite").boot(scripts, lambda: Schema("main"), Limits(statement=seconds))


def fingerprint(folder):
    """Every file's name and, but for the WAL's index in shared memory, its content."""
    return {
        file.name: None if file.name.endswith("-shm") else hashlib.md5(file.read_bytes()).digest()
        for file in folder.iterdir()
    }


class App:
    """Another process that has the database open."""

    def __init__(self, process):
        self.process = process
        assert process.stdout.readline()

    def send(self, script):
        self.process.stdin.write(script + "\n")
        self.process.stdin.flush()

    def run(self, script):
        self.send(script)
        assert self.process.stdout.readline(), "the app's statement failed"

    def crash(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def running_app(database, script=""):
    command = [sys.executable, "-I", "-S", "-c", _APP, database.url, script]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        yield App(process)


def another_process_can_write(database):
    attempt = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], timeout=0)\n"
    attempt += "db.execute('BEGIN IMMEDIATE')"
    command = [sys.executable, "-I", "-S", "-c", attempt, database.url]
    return subprocess.run(command, capture_output=True).returncode == 0
