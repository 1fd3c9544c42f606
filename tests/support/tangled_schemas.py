"""Model-written schemas whose parts need each other, and databases that lack some of the parts."""

from contextlib import closing, suppress

_SHARED = """
CREATE TABLE teams (id INTEGER PRIMARY KEY, name TEXT)
ALTER TABLE teams ADD COLUMN code TEXT
CREATE UNIQUE INDEX teams_code ON teams (code)
CREATE TABLE users (id INTEGER PRIMARY KEY, teams INTEGER REFERENCES teams (id))
ALTER TABLE users ADD COLUMN email TEXT
CREATE UNIQUE INDEX users_email ON users (lower(email))
CREATE TABLE posts (id INTEGER PRIMARY KEY, users INTEGER, up INTEGER REFERENCES posts (id))
ALTER TABLE posts ADD COLUMN score INTEGER DEFAULT 0
CREATE INDEX posts_score ON posts (score)
CREATE VIEW z_scores AS SELECT id, score FROM posts
CREATE VIEW m_scores AS SELECT z.id, u.email FROM z_scores z JOIN users u ON u.id = z.id
CREATE VIEW a_scores AS SELECT email FROM m_scores
"""

_OWN = {
    "sqlite": """
CREATE TABLE badges (id INTEGER PRIMARY KEY, code TEXT REFERENCES teams (code))
CREATE TABLE hens (id INTEGER PRIMARY KEY, egg INTEGER REFERENCES eggs (id))
CREATE TABLE eggs (id INTEGER PRIMARY KEY, hen INTEGER REFERENCES hens (id))
ALTER TABLE posts ADD COLUMN badge INTEGER REFERENCES badges (id)
ALTER TABLE posts ADD COLUMN twice INTEGER AS (score * 2)
ALTER TABLE posts ADD COLUMN low INTEGER CHECK (low <= score)
CREATE VIRTUAL TABLE search USING fts5 (email)
CREATE TRIGGER found AFTER INSERT ON users BEGIN INSERT INTO search VALUES (new.email); END
CREATE TRIGGER scored INSTEAD OF INSERT ON z_scores BEGIN SELECT 1; END
""",
    "duckdb": """
CREATE SCHEMA shop
CREATE TYPE mood AS ENUM ('ok', 'sad')
CREATE SEQUENCE shop.numbers
CREATE MACRO twice(x) AS x * 2
CREATE TABLE shop.carts (id INTEGER PRIMARY KEY DEFAULT nextval('shop.numbers'), m mood)
CREATE TABLE shop.a_lines (id INTEGER PRIMARY KEY, cart INTEGER REFERENCES shop.carts (id))
ALTER TABLE shop.a_lines ADD COLUMN n INTEGER DEFAULT twice(2)
ALTER TABLE posts ADD COLUMN m mood
CREATE MACRO best() AS TABLE SELECT * FROM z_scores
CREATE VIEW shop.a_best AS SELECT twice(score) AS s FROM best()
CREATE TABLE shop.posts (id INTEGER PRIMARY KEY, score INTEGER)
CREATE INDEX shop_scores ON shop.posts (score)
""",
    "postgres": """
CREATE SCHEMA shop
CREATE EXTENSION citext
CREATE TYPE shop.mood AS ENUM ('ok')
ALTER TYPE shop.mood ADD VALUE 'sad'
CREATE FUNCTION positive(x int) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT x > 0'
CREATE DOMAIN amount AS int CHECK (positive(VALUE))
CREATE TYPE money_pair AS (a amount, m shop.mood)
CREATE SEQUENCE shop.numbers
CREATE TABLE shop.carts (id int PRIMARY KEY DEFAULT nextval('shop.numbers'), m shop.mood)
ALTER TABLE shop.carts ALTER m SET DEFAULT 'sad'
ALTER TABLE shop.carts ADD label citext
ALTER TABLE shop.carts ADD code text
ALTER TABLE shop.carts ADD FOREIGN KEY (code) REFERENCES teams (code)
ALTER TABLE teams ADD cart int
ALTER TABLE teams ADD FOREIGN KEY (cart) REFERENCES shop.carts
ALTER TABLE posts ADD price money_pair
ALTER TABLE posts ADD CHECK (positive(score + 1))
ALTER TABLE posts ADD twice int GENERATED ALWAYS AS (score * 2) STORED
CREATE TABLE shop.posts (id int PRIMARY KEY, score int)
CREATE INDEX shop_scores ON shop.posts (score)
CREATE TABLE events (id int NOT NULL) PARTITION BY RANGE (id)
ALTER TABLE events ADD kind text
ALTER TABLE events ADD PRIMARY KEY (id)
CREATE INDEX ON events (kind)
CREATE TABLE a_events PARTITION OF events FOR VALUES FROM (0) TO (10)
CREATE INDEX a_kind ON a_events (lower(kind))
CREATE TABLE marks (id int PRIMARY KEY, event int REFERENCES events)
CREATE TABLE old_users (id int, gone date) INHERITS (users)
ALTER TABLE old_users ADD CHECK (email <> '')
CREATE FUNCTION best() RETURNS SETOF z_scores LANGUAGE sql AS 'TABLE public.z_scores'
CREATE MATERIALIZED VIEW a_best AS SELECT * FROM best()
CREATE UNIQUE INDEX ON a_best (id)
CREATE VIEW names AS SELECT id, name FROM teams GROUP BY id
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'
CREATE TRIGGER touched BEFORE UPDATE OF email ON users FOR EACH ROW EXECUTE FUNCTION touch()
ALTER TABLE users ENABLE ROW LEVEL SECURITY
CREATE POLICY own ON users USING (id IN (SELECT score FROM posts))
""",
}
_FILLED = ("teams", "users", "posts", "shop.carts", "events", "marks")


def statements(engine):
    return [line for line in (_SHARED + _OWN[engine]).split("\n") if line]


def build_part(database, rng):
    """Run a random share of the statements, less those that then fail, and add some rows."""
    share = rng.choice([0.6, 0.8, 0.9])
    kept = [sql for sql in statements(database.engine) if rng.random() < share]
    rows = [f"INSERT INTO {table} (id) VALUES (1), (2)" for table in _FILLED]
    with closing(database.connect()) as connection:
        for statement in kept + rows:
            with suppress(Exception):
                connection.execute(statement)
    return database
