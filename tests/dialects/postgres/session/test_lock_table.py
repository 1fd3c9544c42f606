"""A table with more partitions than the server can lock at once."""

from smrt_diag.model import Name
from smrt_diag_postgres.checks import sequences
from tests.support import postgres
from tests.support.databases import Database
from tests.support.health import engine_checks


def test_partitions_are_read_a_few_at_a_time(postgres_binaries, monkeypatch):
    small = "-c fsync=off -c max_locks_per_transaction=10 -c max_connections=10"
    monkeypatch.setattr(postgres, "_SETTINGS", small)
    with postgres.throwaway_server(postgres_binaries) as server:
        database = Database("postgres", server.url)
        database.run(
            'CREATE TABLE "E v" (id serial, day int, PRIMARY KEY (id, day)) PARTITION BY LIST (day)'
        )
        with database.connect() as app:
            for day in range(700):
                app.execute(f'CREATE TABLE "p {day}" PARTITION OF "E v" FOR VALUES IN ({day})')
            app.execute('INSERT INTO "p 650" VALUES (9, 650); INSERT INTO "p 3" VALUES (4, 3)')
        with database.session() as session:
            findings, unchecked = engine_checks(session)
            assert "lock table" in session.scan_refusal(Name("public", "E v"))
            assert session.scan_refusal(Name("public", "p 3")) is None
        assert "out of shared memory" not in (server.folder / "log").read_text()
    behind = [finding.evidence for finding in findings if finding.code is sequences.BEHIND]
    assert [(found["table"], found["behindBy"]) for found in behind] == [('public."E v"', 9)]
    assert not [subject for subject in unchecked if subject.startswith("sequences")]
