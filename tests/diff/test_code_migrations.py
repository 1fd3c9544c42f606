"""Migrations in code are unchecked, until the user leaves them out by name."""

import pytest

from tests.support.diffs import compare, headlines
from tests.support.files import write_files

FILES = {
    "m/0001_tables.sql": "CREATE TABLE t (a); CREATE TABLE old (a); DROP TABLE old;",
    "m/0002_fill.go": "package migrate",
}


@pytest.mark.parametrize(
    ("glob", "is_left_out"),
    [("0002_fill.go", True), ("*.go", True), ("*fill*", False), ("0003_*.go", False)],
)
def test_only_a_glob_with_its_suffix_leaves_one_out(make_database, tmp_path, glob, is_left_out):
    database = make_database("sqlite", "CREATE TABLE t (a); CREATE TABLE old (a);")
    root = write_files(tmp_path, FILES)
    report = compare(project=root, db_url=database.reader_url, schema="m", exclude=[glob])
    assert len(report.unchecked) == (0 if is_left_out else 1)
    # While the code is in doubt, it may have made the dropped table again.
    assert len(headlines(report.drift)) == (1 if is_left_out else 0)
