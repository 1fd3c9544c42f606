"""Building PostgreSQL databases with psql, and comparing them with scripts."""

import shutil
import subprocess

import psycopg

from tests.support.diffs import compare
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


def diff(folder, database, source, **options):
    """Compare strictly, as a role without grants, with a script or another database."""
    if isinstance(source, str):
        (folder / "schema.sql").write_text(source, encoding="utf-8")
    schema = "schema.sql" if isinstance(source, str) else source.reader_url
    options = {"strict": True, **options}
    return compare(project=folder, db_url=database.reader_url, schema=schema, **options)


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
