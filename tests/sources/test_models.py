"""SQLAlchemy models render as `create_all` would build them."""

from contextlib import suppress

import pytest
import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.dialects import postgresql

from smrt_diag.dialect import load_dialect
from smrt_diag.errors import SourceError
from smrt_diag.sources.sqlalchemy.source import render_models
from tests.support.diffs import compare

CONVENTION = {"ix": "ix_%(column_0_label)s", "fk": "fk_%(table_name)s_%(column_0_name)s"}


def shop(schema=None):
    metadata = sa.MetaData(schema=schema, naming_convention=CONVENTION)
    state = sa.Enum("new", "paid", name="state", schema=schema)
    sa.Table(
        "teams",
        metadata,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("captain_id", sa.ForeignKey("people.id")),
        sa.Column("state", state, server_default="new"),
        sa.Column("motto", sa.String(40), server_default="100% \\ :ours", comment="shown"),
        sa.CheckConstraint("motto NOT LIKE '%!'", name="calm"),
    )
    people = sa.Table(
        "people",
        metadata,
        sa.Column("id", sa.Integer, sa.Sequence("people_numbers", schema=schema), primary_key=True),
        sa.Column("team_id", sa.ForeignKey("teams.id", ondelete="CASCADE"), index=True),
        sa.Column("state", state),
        sa.Column("twice", sa.Integer, sa.Computed("id * 2", persisted=True)),
        sa.Column("thrice", sa.Integer, sa.Computed("id * 3")),
    )
    is_new = people.c.state == "new"
    sa.Index("one_new", people.c.team_id, unique=True, postgresql_where=is_new, sqlite_where=is_new)
    view = sa.DDL("CREATE VIEW captains AS SELECT id FROM %(fullname)s WHERE id %% 2 = 0 -- even")
    sa.event.listen(people, "after_create", view)
    sa.event.listen(people, "after_create", lambda table, db, **_: db.execute(table.delete()))
    return metadata


def ddl(models, engine):
    return "\n".join(script.sql for script in render_models(models, load_dialect(engine)).ddl)


@pytest.mark.filterwarnings("ignore:Computed column")
@pytest.mark.parametrize(
    ("engine", "schema"), [("sqlite", None), ("postgres", None), ("postgres", "Sales")]
)
def test_models_match_what_create_all_builds(make_database, tmp_path, engine, schema):
    database = make_database(engine, f'CREATE SCHEMA "{schema}"' if schema else "")
    driver = "sqlite://" if engine == "sqlite" else "postgresql+psycopg://"
    with sa.create_engine(driver, creator=database.connect, poolclass=sa.NullPool).begin() as db:
        shop(schema).create_all(db)
    options = {"project": tmp_path, "db_url": database.url, "schema": shop(schema)}
    report = compare(**options)
    assert (report.changes, report.unchecked) == ([], [])
    assert (report.compared["foreign key"], report.compared["view"]) == (2, 1)

    database.run(f'DROP INDEX "{schema}".one_new' if schema else "DROP INDEX one_new")
    assert [change.name for change in compare(**options).drift] == ["one_new"]


def test_duckdb_gets_no_type_that_it_lacks(make_database, tmp_path):
    metadata = sa.MetaData(schema="raw")
    sa.Table(
        "events",
        metadata,
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.Enum("a", "b", name="kind", schema="raw")),
        sa.Column("body", postgresql.JSONB),
        sa.Column("tags", sa.ARRAY(sa.Text), server_default="[]"),
    )
    live = """
        CREATE SCHEMA raw; CREATE TYPE raw.kind AS ENUM ('a', 'b');
        CREATE TABLE raw.events (
          id INT8 PRIMARY KEY, kind raw.kind, body JSON, tags TEXT[] DEFAULT []
        )
    """
    report = compare(project=tmp_path, db_url=make_database("duckdb", live).url, schema=metadata)
    assert (report.changes, report.unchecked, report.compared["column"]) == ([], [], 4)


def test_rendering_leaves_the_models_as_they_were():
    metadata = shop()
    before = ddl(metadata, "sqlite")
    assert "ADD CONSTRAINT fk_teams_captain_id" in ddl(metadata, "postgres")
    assert ddl(metadata, "sqlite") == before


def test_a_listener_that_seeds_rows_never_reaches_the_apps_database(make_database):
    database = make_database("sqlite", "CREATE TABLE t (a INT)")
    metadata = sa.MetaData()
    table = sa.Table("t", metadata, sa.Column("a", sa.Integer))

    def seed(*arguments, **options):
        database.run("INSERT INTO t VALUES (1)")

    def seed_through_session(target, connection, **options):
        orm.Session(connection).add_all([object()])

    def add_view(target, connection, **options):
        connection.execute(sa.text("CREATE VIEW v AS SELECT '5%'"))

    for listener in (seed, seed_through_session, add_view):
        sa.event.listen(table, "after_create", listener)
    assert ddl(metadata, "sqlite").endswith("CREATE VIEW v AS SELECT '5%'")
    assert database.rows("SELECT * FROM t") == []
    assert len(table.dispatch.after_create) == 3


def test_seeding_is_no_obstacle_but_a_failing_listener_is_unchecked(make_database, tmp_path):
    database = make_database("sqlite", "CREATE TABLE t (a INTEGER); CREATE VIEW v AS SELECT 1")
    engine = sa.create_engine(f"sqlite:///{database.url}", poolclass=sa.NullPool)
    metadata = sa.MetaData()
    table = sa.Table("t", metadata, sa.Column("a", sa.Integer))

    @sa.event.listens_for(metadata, "after_create")
    def through_the_apps_engine(target, connection, **options):
        if connection.dialect.name == "sqlite":
            with suppress(Exception), engine.begin() as own:
                own.execute(table.insert().values(a=1))

    @sa.event.listens_for(table, "after_create")
    def wanting_the_new_key(target, connection, **options):
        assert connection.execute(target.insert()).inserted_primary_key

    @sa.event.listens_for(table, "after_create")
    def rows_and_then_a_view(target, connection, **options):
        if not connection.execute(sa.text("SELECT count(*) FROM t")).scalar():
            connection.execute(sa.text("INSERT INTO t VALUES (:a)"), [{"a": 1}])
        connection.exec_driver_sql("CREATE VIEW v AS SELECT 1")

    options = {"project": tmp_path, "db_url": database.url, "schema": metadata}
    report = compare(**options)
    assert (report.changes, report.unchecked, report.ignored["seeding listener"]) == ([], [], 2)
    assert database.rows("SELECT * FROM t") == []

    sa.event.listen(table, "before_create", lambda _, connection, **__: sa.inspect(connection))
    [gap] = compare(**options).unchecked
    assert "test_models.py" in gap.reason


def test_any_holder_of_metadata_will_do():
    class Base(orm.DeclarativeBase):
        pass

    class Note(Base):
        __tablename__ = "notes"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)

    expected = ddl(Base.metadata, "sqlite")
    scripts = render_models(Base, load_dialect("sqlite")).ddl
    assert [script.label for script in scripts] == ["models (table notes)"]
    for holder in (Base, Base.registry, Note, [Base, Note]):
        assert ddl(holder, "sqlite") == expected


def test_a_type_that_two_collections_share_is_created_once():
    collections = [sa.MetaData(), sa.MetaData()]
    for name, metadata in zip("ab", collections, strict=True):
        sa.Table(name, metadata, sa.Column("state", sa.Enum("on", name="state")))
    text = ddl(collections, "postgres")
    assert (text.count("CREATE TYPE"), text.count("CREATE TABLE")) == (1, 2)


def test_unusable_models_get_their_cause():
    dangling, foreign = sa.MetaData(), sa.MetaData()
    sa.Table("a", dangling, sa.Column("b", sa.Integer, sa.ForeignKey("absent.id")))
    sa.Table("a", foreign, sa.Column("b", postgresql.INET))
    for models, cause in (
        (42, "expected a declarative base"),
        (sa.MetaData(), "has no tables"),
        (dangling, "could not find table 'absent'"),
        (foreign, "column 'b'.* INET"),
    ):
        with pytest.raises(SourceError, match=cause):
            ddl(models, "sqlite")
