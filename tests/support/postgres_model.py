"""Building PostgreSQL databases with psql, and comparing them with scripts."""

import shutil
import subprocess
from functools import partial

import psycopg

from tests.support import diffs
from tests.support.files import missing_program


def _client(binaries, name):
    """Prefer the server's own client program, which may not lie beside it."""
    return shutil.which(name, path=binaries) or shutil.which(name) or missing_program(name)


def psql(binaries, database, script):
    command = [_client(binaries, "psql"), "-Xq", "-v", "ON_ERROR_STOP=1", database.url]
    done = subprocess.run(command, input=script, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return database


def dump(binaries, database, *options):
    command = [_client(binaries, "pg_dump"), *options, database.url]
    return subprocess.check_output(command, encoding="utf-8")


# Compares strictly, unless a test says otherwise.
diff = partial(diffs.diff, strict=True)


def findings(report):
    changes = [(c.subject, str(c.aspect or c.status), c.expected, c.actual) for c in report.changes]
    return changes + [(gap.object, gap.reason) for gap in report.unchecked]


def repair(database, report):
    with database.connect() as connection:
        for step in report.steps:
            for statement in step.repair.statements:
                connection.execute(statement)


def server_version(url):
    with psycopg.connect(url) as connection:
        return connection.info.server_version // 10_000
