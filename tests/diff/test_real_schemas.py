"""Pagila and Chinook, each loaded twice."""

import pytest

from tests.support.diffs import assert_clean, diff
from tests.support.files import outside_fixture


@pytest.mark.parametrize("name", ["pagila.postgres", "chinook.postgres", "chinook.sqlite"])
def test_twins_match(name, make_database, tmp_path):
    script = outside_fixture(f"real/{name}.sql").read_text(encoding="utf-8-sig")
    script = script.rpartition("\\c chinook_serial;")[2]  # it makes a database of its own first
    one, other = (make_database(name.partition(".")[2], script) for _ in range(2))
    report = diff(tmp_path, one, other, strict=True)
    assert_clean(report)
    assert report.compared["table"] >= 11
