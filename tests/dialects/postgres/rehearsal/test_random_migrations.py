"""Random migrations on random tables with rows. The server is the oracle."""

import os
from random import Random

import pytest

from tests.support.random_migrations import random_migration, random_schema
from tests.support.rehearsals import READ_GRANTS, effects_of, predicted, really

SEEDS = range(int(os.environ.get("SMRT_DIAG_TEST_SEEDS", "2")))
MIGRATIONS = 150


@pytest.mark.parametrize("seed", SEEDS)
def test_refusals_locks_and_rewrites_are_those_of_the_server(make_database, seed):
    random = Random(seed)
    database = make_database("postgres", random_schema(random)).run(READ_GRANTS)
    wrong, unknown = [], []
    with database.connect() as connection, database.session(reader=True) as session:
        live = session.read_schema()
        for _ in range(MIGRATIONS):
            statements = random_migration(random)
            sql = ";\n".join(statements)
            effects = effects_of(session, live, sql, in_transaction=True)
            ours, (theirs, error) = predicted(effects), really(connection, statements)
            reached = effects if theirs.fails_at is None else effects[: theirs.fails_at + 1]
            doubts = [effect.doubt for effect in reached if effect.doubt and not effect.failure]
            if doubts:
                unknown.append(f"{sql}\n  {doubts[0]}")
            is_excused = doubts and error and predicted(reached).fails_at is None
            if ours != theirs and not is_excused:
                failures = [effect.failure for effect in effects if effect.failure]
                wrong.append(
                    f"{sql}\n  ours {ours} {failures[:1]}\n  real {theirs} {error[:120]!r}"
                )
    assert not wrong, "\n".join(wrong)
    assert len(unknown) < MIGRATIONS * 0.05, "\n".join(unknown)
