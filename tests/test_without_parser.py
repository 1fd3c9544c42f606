"""Without PostgreSQL's parser, only what needs it fails, and says why and what to do."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.files import write_files

TABLE = "CREATE TABLE notes (id integer PRIMARY KEY, size integer DEFAULT 1 CHECK (size > 0));"
ROUTINE = "CREATE FUNCTION one() RETURNS integer LANGUAGE sql AS 'SELECT 1';"
# Each is put first on the module path. Python takes None in `sys.modules` for "not installed".
ABSENT = {"sitecustomize.py": "import sys; sys.modules['postgast'] = None"}
UNLOADABLE = {
    "postgast/__init__.py": "import postgast.native",
    "postgast/native.py": "import ctypes; ctypes.CDLL(__file__)",
}


@pytest.fixture
def run(tmp_path):
    """Return a function that runs a command without the parser, and gives its status and JSON."""
    project = write_files(tmp_path / "project", {"schema.sql": TABLE})

    def run(*arguments, postgast=ABSENT):
        packages = write_files(tmp_path / "packages", postgast)
        done = subprocess.run(
            [sys.executable, "-m", "smrt_diag", *arguments, "--json"],
            cwd=project,
            env=os.environ | {"PYTHONPATH": str(packages)},
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr
        return done.returncode, json.loads(done.stdout)

    return run


@pytest.mark.parametrize(
    ("postgast", "cause"),
    [(ABSENT, "is not installed"), (UNLOADABLE, "cannot load its compiled library")],
    ids=["absent", "unloadable"],
)
def test_a_sql_file_is_refused_with_the_cause_and_a_remedy(run, make_database, postgast, cause):
    url = make_database("postgres", TABLE).url
    status, answer = run("db:diff", "--db-url", url, "--schema", "schema.sql", postgast=postgast)
    assert (status, answer["diagnostics"][0]["code"]) == (2, "missing_dependency")
    assert f"needs the postgast package, which {cause}" in answer["error"]
    assert "Python 3.11 to 3.14" in answer["error"]


def test_two_postgres_databases_are_still_compared(run, make_database):
    live = make_database("postgres", TABLE + ROUTINE)
    other = make_database("postgres", TABLE + ROUTINE + "ALTER TABLE notes ADD body text;")
    status, answer = run("db:diff", "--db-url", live.url, "--schema", other.url)
    assert status == 1
    assert [change["name"] for change in answer["changes"]] == ["body"]


def test_texts_that_differ_between_two_databases_are_unchecked(run, make_database):
    live = make_database("postgres", TABLE + ROUTINE)
    changed = TABLE.replace("> 0", "> 1") + ROUTINE.replace("SELECT 1", "SELECT 2")
    other = make_database("postgres", changed)
    status, answer = run("db:diff", "--db-url", live.url, "--schema", other.url)
    assert (status, answer["changes"]) == (2, [])
    reasons = [gap["reason"] for gap in answer["coverage"]["unchecked"]]
    assert ["needs the postgast package" in reason for reason in reasons] == [True, True]


def test_the_doctor_still_examines_postgres(run, make_database):
    nearly_used_up = "CREATE SEQUENCE ids MAXVALUE 1000; SELECT setval('ids', 1000);"
    url = make_database("postgres", TABLE + nearly_used_up).url
    status, answer = run("doctor", "--db-url", url, "--schema", "schema.sql")
    assert status == 1
    assert "sequence_exhausted" in json.dumps(answer["data"]["findings"])
    assert "needs the postgast package" in json.dumps(answer["data"]["unchecked"])


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_the_other_engines_do_not_need_it(run, make_database, engine):
    url = make_database(engine, TABLE).url
    status, answer = run("db:diff", "--db-url", url, "--schema", "schema.sql")
    assert (status, answer["changes"]) == (0, [])
