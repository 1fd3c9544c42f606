"""Other tools' tables that are in trouble, and tables that only look like theirs."""

import pytest

import smrt_diag

pytestmark = pytest.mark.usefixtures("empty_project_far_from_utc")

LOCK = """
CREATE SCHEMA "Meta";
CREATE TABLE "Meta".databasechangeloglock (id int, locked boolean, lockgranted timestamp);
INSERT INTO "Meta".databasechangeloglock VALUES (1, {}, (now() AT TIME ZONE 'UTC') - interval '{}');
"""
LOOKALIKES = """
CREATE TABLE job (name text, state text, start_after timestamptz);
INSERT INTO job VALUES ('report', 'created', now() - interval '1 day');
CREATE FUNCTION explode() RETURNS text LANGUAGE plpgsql AS $$ BEGIN RAISE 'it ran'; END $$;
CREATE VIEW jobs AS SELECT explode() AS task_identifier, start_after AS locked_at, 1 AS max_attempts
FROM job;
"""


def diagnose(database):
    return smrt_diag.doctor(db_url=database.url).data


@pytest.mark.parametrize(
    ("locked", "age", "is_found"),
    [("true", "2 days", True), ("true", "1 minute", False), ("false", "2 days", False)],
)
def test_liquibases_lock(make_database, locked, age, is_found):
    findings = diagnose(make_database("postgres", LOCK.format(locked, age)))["findings"]
    assert ("migration_lock_held" in [finding["code"] for finding in findings]) == is_found


def test_an_apps_own_table_is_no_queue_and_its_functions_never_run(make_database):
    diagnosis = diagnose(make_database("postgres", LOOKALIKES))
    assert "jobs" in diagnosis["notApplicable"]
    assert "it ran" not in str(diagnosis)
