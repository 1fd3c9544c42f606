"""Each spelling is stored by the server, then held against the reprints of its family."""

import itertools
import re
from typing import NamedTuple

import pytest

from smrt_diag.model import Aspect, Name, Question, decided
from smrt_diag_postgres.catalog import traits
from tests.support.databases import postgres_database
from tests.support.files import FIXTURES

FOLDER = FIXTURES / "postgres-spellings"
LIKE_T = "CREATE TABLE {name} (LIKE t)"
ROUTINE = "CREATE FUNCTION {name}(n integer, word varchar) RETURNS numeric"

# For each heading: the aspect, and the DDL that stores a spelling under a name.
FORMS = {
    "check": ("check", "ALTER TABLE t ADD CONSTRAINT {name} CHECK ({sql}) NOT VALID"),
    "key": ("key", "CREATE INDEX {name} ON t ({sql})"),
    "predicate": ("predicate", "CREATE INDEX {name} ON t (id) WHERE {sql}"),
    "generated": (
        "generated",
        "CREATE TABLE {name} (LIKE t, x {option} GENERATED ALWAYS AS ({sql}) STORED)",
    ),
    "default": ("default", "CREATE TABLE {name} (x {option} DEFAULT ({sql}))"),
    "domain default": (traits.DOMAIN_DEFAULT, "CREATE DOMAIN {name} numeric(6,2) DEFAULT {sql}"),
    "domain check": (traits.CHECKS, "CREATE DOMAIN {name} numeric(6,2) CHECK ({sql})"),
    "trigger": (
        traits.CONDITION,
        "CREATE TRIGGER {name} AFTER UPDATE ON t FOR EACH ROW WHEN ({sql}) EXECUTE FUNCTION noop()",
    ),
    "policy": (traits.USING, "CREATE POLICY {name} ON t USING ({sql})"),
    "partition key": (traits.PARTITION_KEY, LIKE_T + " PARTITION BY {sql}"),
    "partition bound": (
        traits.PARTITION_BOUND,
        "CREATE TABLE {name}_all (LIKE t) PARTITION BY {option};"
        "CREATE TABLE {name} PARTITION OF {name}_all {sql}",
    ),
    "argument defaults": (
        traits.ARGUMENT_DEFAULTS,
        "CREATE FUNCTION {name}(a int, b varchar = {items[0]}, c numeric = {items[1]})"
        " RETURNS int LANGUAGE sql AS 'SELECT 1'",
    ),
    "view index": (
        traits.INDEX_DEFINITION,
        "CREATE MATERIALIZED VIEW {name}_of AS TABLE cheap; CREATE INDEX {name} ON {name}_of {sql}",
    ),
    "query": (traits.QUERY, "CREATE VIEW {name} AS {sql}"),
    "SQL body": (traits.SQL_BODY, ROUTINE + " {sql}"),
    "rule": (traits.RULE_DEFINITION, "CREATE RULE {name} AS {sql}"),
}
HEADING = re.compile(rf"\[({'|'.join(FORMS)}) ?(.*)\]")


class Spelling(NamedTuple):
    name: str
    form: str
    option: str  # a type or a partition key
    since: int  # the oldest server version that takes it
    family: int
    meaning: int
    sql: str


def read_spellings():
    numbers = itertools.count()
    for file in ("expressions.txt", "statements.txt"):
        for line in re.sub(r"\n +", " ", (FOLDER / file).read_text()).splitlines():
            number = next(numbers)
            if heading := HEADING.fullmatch(line):
                form, option = heading.groups()
                section_since = int(option) if option.isdigit() else 0
            if heading or not line or line.startswith("#"):
                family = number
                continue
            if not line.startswith("= "):
                meaning = number
            sql, _, version = line.removeprefix("= ").partition(" -- since ")
            since = int(version) if version else section_since
            yield Spelling(f"s{number}", form, option, since, family, meaning, sql)


SPELLINGS = list(read_spellings())


def question(declared, stored, schema):
    aspect, name = FORMS[stored.form][0], Name("public", stored.name)
    text, table = declared.sql, schema.tables[Name("public", "t")]
    text = text.replace(declared.name, stored.name)
    if stored.form == "rule" and not text.startswith("CREATE"):
        text = f"CREATE RULE {stored.name} AS {text}"
    if aspect in ("default", "generated"):
        live = getattr(schema.tables[name].columns["x"], aspect)
        return Question(Aspect(aspect), text, live, name, "x")
    if aspect in ("check", "key", "predicate"):
        part = next(p for p in (*table.checks, *table.indexes) if p.name == stored.name)
        holder = part.keys[0] if aspect == "key" else part
        live = part.where if aspect == "predicate" else holder.expression
        return Question(Aspect(aspect), text, live, table.name)
    owner = name if name in schema.tables else next(k for k in schema.objects if k.name == name)
    holder = schema.tables.get(owner) or schema.objects[owner]
    return Question(aspect, text, holder.traits[aspect], owner)


@pytest.fixture(scope="module")
def stored(postgres_url):
    """A session of a role without grants, its schema, and the spellings that the server takes."""
    with postgres_database(postgres_url) as database:
        database.run((FOLDER / "schema.sql").read_text())
        with database.connect() as connection:
            version = connection.info.server_version // 10_000
            usable = [spelling for spelling in SPELLINGS if spelling.since <= version]
            for spelling in usable:
                items = spelling.sql.split(", ")
                connection.execute(
                    FORMS[spelling.form][1].format(**spelling._asdict(), items=items)
                )
        with database.session(reader=True) as session:
            yield session, session.read_schema(), usable


def wrong_answers(stored, form, text_of):
    session, schema, spellings = stored
    chosen = [spelling for spelling in spellings if spelling.form == form]
    pairs = [(a, b) for a in chosen for b in chosen if a.family == b.family]
    questions = [question(a._replace(sql=text_of(a)), b, schema) for a, b in pairs]
    verdicts = session.settle(questions, schema, schema)
    return [
        (asked.declared, asked.live, verdict)
        for (a, b), asked, verdict in zip(pairs, questions, verdicts, strict=True)
        if verdict is not decided(a.meaning == b.meaning)
    ]


@pytest.mark.parametrize("form", FORMS)
def test_written_text_matches_only_its_own_meaning(stored, form):
    assert wrong_answers(stored, form, lambda spelling: spelling.sql) == []


@pytest.mark.parametrize("form", FORMS)
def test_another_database_matches_only_its_own_meaning(stored, form):
    schema = stored[1]
    assert wrong_answers(stored, form, lambda s: question(s, s, schema).live) == []
