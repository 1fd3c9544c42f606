"""`--output` spares the inputs that a call has not read in Python."""

import os

import pytest

from tests.support.diffs import run_command
from tests.support.files import write_files
from tests.support.postgres import free_port

TABLE = "CREATE TABLE t (id INTEGER);"


@pytest.mark.parametrize(
    ("name", "settings"),
    [("tables.ddl", "schema = 'tables.ddl'"), ("db/schema.sql", ""), ("schema.sql", "broken")],
)
def test_output_spares_a_schema_that_the_call_did_not_get_to(name, settings, tmp_path):
    write_files(tmp_path, {name: TABLE, "pyproject.toml": f"[tool.smrt-diag]\n{settings}"})
    done = run_command("doctor", "--db-url", "gone.db", "--json", "--output", name, cwd=tmp_path)
    assert ("is an input" in done.stderr, (tmp_path / name).read_text()) == (True, TABLE)


@pytest.mark.parametrize("name", [".pgpass", "services", "client.key", "root.crt"])
def test_output_spares_the_files_of_libpq(name, tmp_path):
    files = {".pgpass": "#", "client.key": "#", "root.crt": "#"}
    files["services"] = f"[shop]\nsslkey={tmp_path}/client.key\n"
    write_files(tmp_path, files)
    url = f"postgresql://u@127.0.0.1:{free_port()}/db?service=shop&sslrootcert=root.crt"
    environment = os.environ | {"HOME": str(tmp_path), "PGSERVICEFILE": "services"}
    arguments = ["doctor", "--db-url", url, "--json", "--output", name]
    done = run_command(*arguments, cwd=tmp_path, env=environment)
    assert ("is an input" in done.stderr, (tmp_path / name).read_text()) == (True, files[name])
