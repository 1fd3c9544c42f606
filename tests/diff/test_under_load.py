"""An app that writes and migrates while we compare in a loop."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import smrt_diag
from tests.support.files import write_files

LIVE = "CREATE TABLE t (id INTEGER CHECK (id >= 0)); CREATE TABLE other (id INTEGER);"


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_the_app_sees_no_error_and_we_give_no_all_clear(engine, make_database, tmp_path):
    live = make_database(
        engine, ("PRAGMA journal_mode = WAL;" if engine == "sqlite" else "") + LIVE
    )
    write_files(tmp_path, {"s.sql": LIVE.replace("other (id INTEGER", "other (id INTEGER, a TEXT")})
    done = threading.Event()

    def app():
        rounds = 0
        with closing(live.connect()) as connection:
            while not done.wait(0.002):
                connection.execute("INSERT INTO t VALUES (1)")
                connection.execute("CREATE TABLE scratch (a INTEGER DEFAULT 1 CHECK (a > 0))")
                connection.execute("CREATE INDEX scratch_a ON scratch (a)")
                connection.execute("DROP TABLE scratch")
                rounds += 1
        return rounds

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(app)
        try:
            answers = [
                smrt_diag.schema_diff(db_url=live.reader_url, schema="s.sql", project=tmp_path)
                for _ in range(25)
            ]
        finally:
            done.set()
        assert writing.result() == live.rows("SELECT count(*) FROM t")[0][0] > 0
    assert [answer.diagnostics for answer in answers if not answer.ok] == []
    assert all([c["name"] for c in answer.data["changes"]] == ["a"] for answer in answers)
