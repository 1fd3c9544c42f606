"""Model-written apps: a schema with the ways in which it drifts, rows, and what its users do.

In a schema, each line is a statement. What follows " ~ " may stand in its place in a database
that has drifted. A line that starts with "~" is not declared, and one with "!" never drifts.
"""

# ruff: noqa: E501 (one statement a line)

from contextlib import closing, suppress
from typing import NamedTuple

APP, STRANGER = "smrt_diag_app", "smrt_diag_stranger"


class App(NamedTuple):
    schema: str
    actions: str  # one a line


APPS = {
    "postgres": App(
        f"""
! CREATE TABLE docs (id int PRIMARY KEY, title text, state text)
! CREATE TABLE members (team int, who text)
! CREATE TABLE pay (id int, amount int)
ALTER TABLE docs ADD team int
ALTER TABLE docs ADD hidden bool DEFAULT false
! INSERT INTO docs (id, title, state) VALUES (1, 'a', 'open'), (2, 'b', 'open'), (3, 'c', 'done')
! UPDATE docs SET team = id % 2
! UPDATE docs SET hidden = id = 3
! INSERT INTO members VALUES (1, '{APP}'), (0, '{STRANGER}')
! INSERT INTO pay VALUES (1, 10)
ALTER TABLE docs ADD n serial
CREATE SEQUENCE ids START 4 ~ CREATE SEQUENCE ids
ALTER TABLE docs ALTER id SET DEFAULT nextval('ids')
ALTER TABLE docs ALTER state SET DEFAULT 'new'
ALTER TABLE docs ADD CONSTRAINT s CHECK (state IN ('new', 'open', 'done')) ~ ALTER TABLE docs ADD CONSTRAINT s CHECK (state IN ('open', 'done'))
CREATE TABLE log (id int, title text)
ALTER TABLE log ADD why text ~ ALTER TABLE log ADD why int
~ ALTER TABLE log ADD who text NOT NULL
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO log (id, why) VALUES (NEW.id, 'edit'); RETURN NEW; END$$
CREATE TRIGGER noted AFTER UPDATE ON docs FOR EACH ROW EXECUTE FUNCTION note()
CREATE FUNCTION name_it() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.title := coalesce(NEW.title, 'untitled'); RETURN NEW; END$$ ~ CREATE FUNCTION name_it() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NEW; END$$
CREATE TRIGGER named BEFORE INSERT ON docs FOR EACH ROW EXECUTE FUNCTION name_it()
ALTER TABLE docs ALTER title SET NOT NULL
CREATE FUNCTION is_in(t int) RETURNS bool LANGUAGE sql AS $$SELECT EXISTS (SELECT FROM members WHERE team = t AND who = current_user)$$ ~ CREATE FUNCTION is_in(t int) RETURNS bool LANGUAGE sql AS 'SELECT true'
ALTER TABLE docs ENABLE ROW LEVEL SECURITY
CREATE POLICY mine ON docs USING (is_in(team)) WITH CHECK (current_user = '{APP}') ~ CREATE POLICY mine ON docs USING (false)
CREATE POLICY shown ON docs AS RESTRICTIVE USING (NOT hidden) ~ CREATE POLICY shown ON docs AS RESTRICTIVE USING (true)
CREATE VIEW titles WITH (security_barrier) AS SELECT id FROM docs WHERE id = 1 ~ CREATE VIEW titles AS SELECT id FROM docs
CREATE FUNCTION total() RETURNS bigint LANGUAGE sql SECURITY DEFINER AS 'SELECT sum(amount) FROM public.pay'
REVOKE EXECUTE ON FUNCTION total() FROM PUBLIC
GRANT EXECUTE ON FUNCTION total() TO {APP}
CREATE FUNCTION twice(a int, b int DEFAULT 2) RETURNS int LANGUAGE sql AS 'SELECT a * b' ~ CREATE FUNCTION twice(a int) RETURNS int LANGUAGE sql AS 'SELECT a * 2'
~ GRANT SELECT ON pay TO PUBLIC
! GRANT SELECT ON members TO PUBLIC
GRANT SELECT ON pay TO {APP}
GRANT SELECT, INSERT, UPDATE, DELETE ON docs TO {APP}
GRANT SELECT ON docs TO {STRANGER}
GRANT SELECT ON titles TO {STRANGER}
GRANT INSERT ON log TO {APP}
! GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {APP}
""",
        """
SELECT id FROM docs
SELECT id FROM titles
SELECT amount FROM pay
SELECT id FROM log
SELECT total()
SELECT twice(2)
INSERT INTO docs (id, title, state) VALUES (10, 'x', 'open')
INSERT INTO docs (id, title) VALUES (10, 'x')
INSERT INTO docs (id, state) VALUES (10, 'open')
UPDATE docs SET title = 'y' WHERE id = 1 RETURNING id
DELETE FROM docs WHERE id = 1 RETURNING id
""",
    ),
    "sqlite": App(
        """
! CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT, code TEXT)
! INSERT INTO notes VALUES (1, 'hello world', 'a'), (2, 'second note', 'b')
ALTER TABLE notes ADD title TEXT
ALTER TABLE notes ADD rank INT DEFAULT (0) ~ ALTER TABLE notes ADD rank TEXT
CREATE UNIQUE INDEX codes ON notes (code) ~ CREATE INDEX codes ON notes (code)
CREATE TABLE links (code TEXT REFERENCES notes (code))
CREATE VIRTUAL TABLE search USING fts5 (body, title, content = 'notes', content_rowid = 'id')
! INSERT INTO search (search) VALUES ('rebuild')
CREATE TRIGGER ai AFTER INSERT ON notes BEGIN INSERT INTO search (rowid, body, title) VALUES (new.id, new.body, new.title); END ~ CREATE TRIGGER ai AFTER INSERT ON notes BEGIN SELECT 1; END
CREATE TRIGGER ad AFTER DELETE ON notes BEGIN INSERT INTO search (search, rowid, body, title) VALUES ('delete', old.id, old.body, old.title); END
CREATE TABLE log (id INT) ~ CREATE TABLE log (id INT CHECK (id > 5))
ALTER TABLE log ADD body TEXT
CREATE TRIGGER au AFTER UPDATE ON notes BEGIN INSERT INTO log VALUES (new.id, new.body); END ~ CREATE TRIGGER au AFTER UPDATE ON notes BEGIN INSERT INTO log VALUES (new.id); END
""",
        """
SELECT id FROM notes
SELECT rowid FROM search WHERE search MATCH 'hello'
INSERT INTO notes (id, body) VALUES (3, 'new')
UPDATE notes SET body = 'x', code = 'c' WHERE id = 1
DELETE FROM notes
INSERT INTO notes (id, body) VALUES (3, 'new'); DELETE FROM notes
""",
    ),
    "duckdb": App(
        """
! CREATE TABLE items (id INT UNIQUE, state TEXT) ~ CREATE TABLE items (id INT UNIQUE, state TEXT CHECK (state <> 'new'))
! INSERT INTO items VALUES (1, 'open'), (2, 'done')
CREATE SEQUENCE ids START 3 ~ CREATE SEQUENCE ids
ALTER TABLE items ALTER id SET DEFAULT nextval('ids')
CREATE MACRO first_state() AS 'new' ~ CREATE MACRO first_state() AS NULL::TEXT
ALTER TABLE items ALTER state SET DEFAULT 'new'
ALTER TABLE items ADD phase TEXT DEFAULT first_state()
ALTER TABLE items ADD size BIGINT DEFAULT 1 ~ ALTER TABLE items ADD size INT DEFAULT 2
ALTER TABLE items ALTER size SET NOT NULL
CREATE VIEW sizes AS SELECT id, size FROM items
""",
        """
SELECT id FROM items
SELECT id FROM sizes
INSERT INTO items (state) VALUES ('open')
INSERT INTO items (id) VALUES (10)
UPDATE items SET state = 'done'
""",
    ),
}


def declared_statements(engine):
    lines = APPS[engine].schema.strip().split("\n")
    return [line.removeprefix("! ").split(" ~ ")[0] for line in lines if not line.startswith("~")]


def build_drifted(database, rng):
    """Run the schema with some statements left out or replaced, less those that then fail."""
    share = rng.choice([0.15, 0.3])
    with closing(database.connect()) as connection:
        for line in APPS[database.engine].schema.strip().split("\n"):
            declared, *others = f" {line.removeprefix('! ')}".split(" ~ ")
            if not line.startswith(("!", "~")):
                others.append("")
            statement = rng.choice(others) if others and rng.random() < share else declared
            with suppress(Exception):
                connection.execute(statement)
    return database


def create_roles(database):
    for role in (APP, STRANGER):
        database.run(
            f"DO $$ BEGIN CREATE ROLE {role}; "
            "EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL; END $$"
        )
    return database


def outcomes(database, actions, role=None):
    """Return each action that works, and each row that it gives. Nothing is kept."""
    found = set()
    with closing(database.connect()) as connection:
        if database.engine == "sqlite":
            connection.execute("PRAGMA foreign_keys = ON")
        if database.engine == "postgres":
            connection.execute(f"SET ROLE {role}")
        for action in actions.strip().split("\n"):
            connection.execute("BEGIN")
            with suppress(Exception):
                for statement in action.split("; "):
                    cursor = connection.execute(statement)
                gives_rows = statement.startswith("SELECT") or "RETURNING" in statement
                rows = cursor.fetchall() if gives_rows else ["works"]
                found.update((action, row) for row in rows)
            connection.execute("ROLLBACK")
    return found
