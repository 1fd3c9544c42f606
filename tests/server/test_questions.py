"""An agent's everyday questions on Pagila: one call each, and a short answer."""

from tests.support.files import outside_fixture, write_files
from tests.support.servers import in_event_loop, stdio_client

LONGEST = 5_250  # 1,500 tokens, at 3.5 characters each
HISTORY = "CREATE TABLE public.schema_migrations (version text); "
HISTORY += "INSERT INTO public.schema_migrations VALUES ('1');"
QUESTIONS = (
    ("inspect-schema", {"tables": ["film"]}, ("rental_duration", "idx_title", "film_actor")),
    ("inspect-schema", {}, ("rental", "bytes")),
    ("migration-check", {"files": ["migrations/2_taken.sql"]}, ("fails", "title")),
    ("migration-status", {}, ("2_taken",)),
    ("doctor", {}, ("migration_pending",)),
)


@in_event_loop
async def test_one_call_answers_each(make_database, tmp_path):
    pagila = outside_fixture("real/pagila.postgres.sql").read_text(encoding="utf-8-sig")
    database = make_database("postgres", pagila + HISTORY)
    scripts = {"1_pagila": pagila, "2_taken": "ALTER TABLE public.film ADD title text;"}
    files = {f"migrations/{name}.sql": f"-- migrate:up\n{sql}" for name, sql in scripts.items()}
    async with stdio_client(write_files(tmp_path, files), "--db-url", database.url) as client:
        for tool, arguments, words in QUESTIONS:
            text = (await client.call_tool(tool, arguments)).content[0].text
            assert [word for word in words if word not in text] == [], (tool, text)
            assert len(text) < LONGEST, tool
