"""A dialect from another package, installed as pip would, and used by the real command."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.files import write_files

# The engine is SQLite under another name, and nothing of our SQLite dialect is used.
DIALECT = '''
import sqlite3
from contextlib import closing, contextmanager

from smrt_diag.dialect import Dialect, Session
from smrt_diag.model import Column, Name, Schema, Table

COLUMNS = """SELECT m.name, c.name, c.type, c."notnull"
             FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table'"""


class TinySession(Session):
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def fetch(self, select, parameters=()):
        return self.connection.execute(select, parameters).fetchall()

    def read_schema(self):
        schema = Schema("main")
        for table, column, type_name, not_null in self.fetch(COLUMNS):
            name = Name("main", table)
            columns = schema.tables.setdefault(name, Table(name)).columns
            columns[column] = Column(column, type_name, bool(not_null))
        return schema


class Tiny(Dialect):
    name = "tiny"
    title = "TinyDB"
    is_file = True

    @contextmanager
    def open(self, target, limits):
        uri = f"{target.path.as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as connection:
            yield TinySession(self, connection)

    def boot(self, scripts, live, limits):
        with closing(sqlite3.connect(":memory:")) as connection:
            for script in scripts:
                connection.executescript(script.sql)
            return TinySession(self, connection).read_schema()


dialect = Tiny()
'''
CHECK = """
from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm

UNVERSIONED = Code("tiny_unversioned", "warning", "The file has no version.", "Set user_version.")


def run(checkup):
    if checkup.session.fetch("SELECT * FROM pragma_user_version") == [(0,)]:
        yield Finding(UNVERSIONED, "the file's version is 0", {"version": 0})


CHECK = Check("version", (UNVERSIONED,), Harm.LEFTOVER, run)
"""
INSTALLED = {
    "site/tiny_db/__init__.py": DIALECT,
    "site/tiny_db-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny-db\nVersion: 1.0\n",
    "site/tiny_db-1.0.dist-info/entry_points.txt": "[smrt_diag.dialects]\ntiny = tiny_db:dialect\n",
}
ORDERS = "CREATE TABLE orders (id INTEGER NOT NULL);"


@pytest.fixture
def project(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.tiny")) as connection:
        connection.executescript(f"{ORDERS} CREATE TABLE alembic_version (version_num TEXT)")
    settings = '[tool.smrt-diag]\ndb-url = "tiny://app.tiny"\nschema = "schema.sql"'
    return write_files(tmp_path, {**INSTALLED, "pyproject.toml": settings, "schema.sql": ORDERS})


def python(project, *arguments):
    path = os.pathsep.join(filter(None, [str(project / "site"), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", *arguments],
        cwd=project,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        encoding="utf-8",
        timeout=60,
    )
    assert done.stderr == ""
    return done.returncode, done.stdout


def test_the_diff_and_the_doctor_work_on_it(project):
    assert python(project, "smrt_diag", "db:diff")[0] == 0

    declared = "CREATE TABLE orders (id INTEGER NOT NULL, note TEXT); CREATE TABLE tags (a TEXT);"
    write_files(project, {"schema.sql": declared})
    status, text = python(project, "smrt_diag", "doctor", "--json")
    diagnosis = json.loads(text)["data"]
    assert (status, diagnosis["databaseType"]) == (1, "tiny")
    assert [(f["code"], f["evidence"]["count"]) for f in diagnosis["findings"]] == [
        ("schema_drift", 2)
    ]
    assert "alembic_version exists" in str(diagnosis["checks"])

    status, sql = python(project, "smrt_diag", "db:diff", "--format", "sql")
    assert status == 1
    with closing(sqlite3.connect(project / "app.tiny")) as connection:
        connection.executescript(sql)
    assert python(project, "smrt_diag", "db:diff")[0] == 0


def test_what_it_cannot_decide_is_no_all_clear(project):
    write_files(project, {"schema.sql": "CREATE TABLE orders (id TEXT NOT NULL)"})
    status, text = python(project, "smrt_diag", "db:diff")
    assert (status, "TinyDB spells it differently" in " ".join(text.split())) == (2, True)


def test_a_check_in_one_file_shows_everywhere(project):
    files = {
        "site/tiny_db/version_check.py": CHECK,
        "site/tiny_db/checks.py": 'CHECKS = ("tiny_db.version_check",)',
        "site/tiny_db/__init__.py": f'{DIALECT}\nTiny.checks_module = "tiny_db.checks"',
    }
    write_files(project, files)
    status, text = python(project, "smrt_diag", "doctor")
    assert status == 1
    assert "the file's version is 0 [tiny_unversioned]" in text
    assert "Checked: TinyDB, Alembic, schema drift." in text
    assert "Set user_version." in python(project, "smrt_diag", "explain", "tiny_unversioned")[1]
    page = python(project, "smrt_diag.about.codes_page")[1]
    assert "| `tiny_unversioned` | warning | The file has no version. | Set user_version. |" in page
