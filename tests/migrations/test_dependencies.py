"""The order of files without numbers."""

from smrt_diag.migrations.folders import read_folder
from tests.support.files import write_files


def test_keys_are_added_before_indexes(tmp_path):
    files = {
        "ddl.sql": "CREATE TABLE t (id INTEGER);",
        "indices.sql": "CREATE INDEX i ON t (id);",
        "primary_keys.sql": "ALTER TABLE t ADD PRIMARY KEY (id);",
    }
    steps = read_folder(write_files(tmp_path / "m", files), tmp_path, "duckdb").migrations
    assert [step.file.name for step in steps] == ["ddl.sql", "primary_keys.sql", "indices.sql"]
