"""The diff through the library."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import smrt_diag
from tests.support.files import write_files

TABLE = "CREATE TABLE t (id INTEGER);"


@pytest.fixture
def drifted(make_database, tmp_path):
    columns = ", ".join(f"c{number} TEXT" for number in range(250))
    write_files(tmp_path, {"s.sql": f"CREATE TABLE t (id INTEGER, {columns}); CREATE TABLE u (a);"})
    return {"db_url": make_database("sqlite", TABLE).url, "schema": "s.sql", "project": tmp_path}


def test_pages_hold_each_change_once(drifted):
    names, cursor = [], None
    while True:
        data = smrt_diag.schema_diff(**drifted, limit=60, cursor=cursor).data
        assert (data["changeCount"], data["changesByType"]) == (
            251,
            {"add_column": 250, "add_table": 1},
        )
        names += [change["name"] for change in data["changes"]] + data["addedTables"]
        if not (cursor := data["nextCursor"]):
            break
    assert sorted(names) == sorted([*(f"c{number}" for number in range(250)), "u"])
    assert len(smrt_diag.schema_diff(**drifted, limit=None).data["changes"]) == 250


def test_a_cursor_of_another_diff_is_refused(drifted, tmp_path):
    cursor = smrt_diag.schema_diff(**drifted).data["nextCursor"]
    write_files(tmp_path, {"s.sql": TABLE})
    answer = smrt_diag.schema_diff(**drifted, cursor=cursor)
    assert (answer.ok, answer.diagnostics[0]["code"]) == (False, "invalid_argument")


def test_no_database_is_a_static_answer(tmp_path):
    answer = smrt_diag.schema_diff(project=tmp_path)
    assert (answer.ok, answer.data) == (True, {"provenance": "static", "connected": False})


def test_nothing_declared_is_no_all_clear(make_database, tmp_path):
    answer = smrt_diag.schema_diff(db_url=make_database("sqlite", TABLE).url, project=tmp_path)
    assert (answer.ok, answer.diagnostics[0]["code"]) == (False, "nothing_declared")


@pytest.mark.parametrize("allowed", ["never", "configured"])
def test_a_server_does_not_import_named_models(allowed, make_database, tmp_path):
    write_files(tmp_path, {"models.py": "open('ran', 'w')"})
    url = make_database("sqlite", TABLE).url
    answer = smrt_diag.schema_diff(
        db_url=url, project=tmp_path, schema="models:Base", allow_import=allowed
    )
    assert (answer.diagnostics[0]["code"], (tmp_path / "ran").exists()) == (
        "import_not_allowed",
        False,
    )


def test_threads(engine, make_database, tmp_path):
    write_files(tmp_path, {"s.sql": "CREATE TABLE t (id INTEGER, a TEXT);"})
    arguments = {"db_url": make_database(engine, TABLE).url, "schema": "s.sql", "project": tmp_path}
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: smrt_diag.schema_diff(**arguments), range(12)))
    assert [answer.data.get("changesByType") for answer in answers] == [{"add_column": 1}] * 12


def test_assert_no_drift(drifted, tmp_path):
    with pytest.raises(AssertionError, match=r"column c0 is missing\n +expected  TEXT"):
        smrt_diag.assert_no_drift(**drifted)
    with pytest.raises(AssertionError, match="no database is configured"):
        smrt_diag.assert_no_drift(schema="s.sql", project=tmp_path)
    write_files(tmp_path, {"s.sql": TABLE})
    assert smrt_diag.assert_no_drift(**drifted) is None


def test_one_glob_is_not_taken_for_its_letters(make_database, tmp_path):
    live = make_database("sqlite", "CREATE TABLE t (a INT);")
    (tmp_path / "s.sql").write_text("CREATE TABLE t (a INT); CREATE TABLE users (a INT);")
    arguments = {"db_url": live.url, "schema": "s.sql", "project": tmp_path}
    assert smrt_diag.schema_diff(include="users", **arguments).data["addedTables"] == ["users"]
    with pytest.raises(AssertionError, match="users is missing"):
        smrt_diag.assert_no_drift(exclude="zz*", **arguments)
    with pytest.raises(AssertionError, match="timeout: "):
        smrt_diag.assert_no_drift(timeout=-1, **arguments)
