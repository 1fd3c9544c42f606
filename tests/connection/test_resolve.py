import json
import os
import subprocess
import sys

import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

from smrt_diag.connection.context import Context
from smrt_diag.connection.settings import ConfigError, Settings, load_settings, project_root
from smrt_diag.dialect import Limits
from smrt_diag.errors import ArgumentError, ConnectError, FileError, NoDatabaseError
from tests.support.files import write_files


def json_config(**database):
    return json.dumps({"packages": {"cli": {"database": database}}})


def resolve_database(root, **arguments):
    return Context(project=root, **arguments).database


def winner(root, **arguments):
    found = resolve_database(root, **arguments)
    return found.target.parameters["dbname"], found.source, found.origin


def test_precedence(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres:///app")
    assert winner(tmp_path) == ("app", "environment", "DATABASE_URL")
    write_files(tmp_path, {"pyproject.toml": "[tool.smrt-diag]\ndb-url = 'postgres:///toml'"})
    assert winner(tmp_path) == ("toml", "config", "pyproject.toml")
    write_files(tmp_path, {"smrt.config.json": json_config(url="postgres:///smrt")})
    assert winner(tmp_path) == ("smrt", "config", "smrt.config.json")
    monkeypatch.setenv("SMRT_DEV_DB_URL", " postgres:///dev ")
    assert winner(tmp_path, db_url=":memory:") == ("dev", "environment", "SMRT_DEV_DB_URL")
    assert winner(tmp_path, db_url="postgres:///given") == ("given", "argument", "dbUrl")


def test_an_in_memory_config_does_not_fall_through(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres:///app")
    write_files(tmp_path, {"smrt.config.json": json_config(url=":memory:")})
    with pytest.raises(NoDatabaseError, match="in-memory"):
        resolve_database(tmp_path)


@pytest.mark.parametrize(
    ("files", "error", "cause"),
    [
        ({"smrt.config.json": '{\n"a": }'}, ConfigError, r"smrt\.config\.json:2 is not valid JSON"),
        ({"smrt.config.json": "[" * 100_000}, ConfigError, "nested too deeply"),
        ({"smrt.config.json": json_config(url=5)}, ConfigError, "must be a string"),
        ({"smrt.config.json": json_config(url="data", type="json")}, ConnectError, "'json'"),
        ({"smrt.config.json": json_config(url="a.db")}, ConnectError, r"exist \(from smrt\.config"),
        ({"pyproject.toml": "[tool.smrt-diag"}, ConfigError, "not valid TOML"),
        ({"pyproject.toml": "[tool.smrt_diag]"}, ConfigError, "must be spelled"),
        ({"pyproject.toml": "[tool.smrt-diag]\ndb_url = ''"}, ConfigError, "no key 'db_url'"),
        ({"pyproject.toml": "[tool.smrt-diag]\nstrict = 1"}, ConfigError, "true or false"),
        ({"pyproject.toml": "[tool.smrt-diag]\ninclude = 'a'"}, ConfigError, "list of strings"),
    ],
)
def test_a_broken_config_is_an_error_though_a_later_source_is_set(
    tmp_path, monkeypatch, files, error, cause
):
    monkeypatch.setenv("DATABASE_URL", "postgres:///app")
    with pytest.raises(error, match=cause) as caught:
        resolve_database(write_files(tmp_path, files))
    assert error is ConnectError or caught.value.__context__ is None


def test_a_bad_database_type_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "app.db")
    monkeypatch.setenv("DATABASE_TYPE", "mysql")
    with pytest.raises(ConnectError, match="unsupported database type 'mysql'"):
        resolve_database(tmp_path)


def test_an_env_file_is_read_only_when_named(tmp_path, monkeypatch):
    text = '\ufeff# dev\r\nNAME=shop\r\n\r\nexport DATABASE_URL="postgres:///${NAME}" # note\r\n'
    (tmp_path / ".env").write_bytes(text.encode())
    with pytest.raises(NoDatabaseError, match=r"--env-file \.env"):
        resolve_database(tmp_path)
    assert winner(tmp_path, env_file=".env") == ("shop", "environment", "DATABASE_URL in .env")
    assert "DATABASE_URL" not in os.environ
    monkeypatch.setenv("DATABASE_URL", "postgres:///shell")
    assert winner(tmp_path, env_file=".env")[::2] == (
        "shell",
        "DATABASE_URL (the environment overrides .env)",
    )


def test_an_unset_variable_in_an_env_file_does_not_name_the_default_database(tmp_path):
    (tmp_path / ".env").write_text("DATABASE_URL=postgres:///${NO_SUCH_NAME}")
    assert winner(tmp_path, env_file=".env")[0] == "${NO_SUCH_NAME}"


def test_a_bad_env_file_is_an_error(tmp_path):
    with pytest.raises(FileError, match=r"cannot read \.env"):
        resolve_database(tmp_path, env_file=".env")
    (tmp_path / ".env").write_text("A=1\n\nDATABASE_URL='unclosed\n")
    with pytest.raises(ConfigError, match=r"\.env:3 is not"):
        resolve_database(tmp_path, env_file=".env")
    (tmp_path / ".env").write_text("A=x\n" + "A=${A}${A}\n" * 64)
    with pytest.raises(ConfigError, match="longer than"):
        resolve_database(tmp_path, env_file=".env")


def test_settings(tmp_path):
    assert load_settings(tmp_path) == Settings()
    table = "[tool.smrt-diag]\nschema = 'a.sql'\nexclude = ['tmp_*']\nstrict = true"
    write_files(tmp_path, {"pyproject.toml": table})
    expected = Settings(schema="a.sql", exclude=("tmp_*",), strict=True)
    assert load_settings(tmp_path)._replace(file=None) == expected


def test_the_project_must_be_a_folder(tmp_path):
    assert project_root(tmp_path / "." / "") == tmp_path
    for bad in (tmp_path / "nope", "a\0b", "x" * 5000):
        with pytest.raises(ArgumentError, match="not a folder"):
            project_root(bad)


def test_a_short_timeout_caps_every_wait():
    assert Context(timeout=None).limits == Limits()
    assert Context(timeout=0.5).limits == Limits(0.5, 0.5, 0.5)
    assert Context(timeout=60).limits == Limits(statement=60)


def test_the_resolved_database_opens(make_database, engine, tmp_path):
    found = Context(project=tmp_path, db_url=make_database(engine, "CREATE TABLE t (a int)").url)
    with found.connect() as session:
        assert list(session.find_tables(["t"])) == ["t"]
        header = found.header(session)
    assert (header["databaseType"], header["connectionSource"]) == (engine, "argument")


def test_sqlalchemy_objects_name_a_file(make_database, tmp_path, monkeypatch):
    path = make_database("sqlite", "CREATE TABLE t (a)").path
    monkeypatch.chdir(path.parent)
    values = [
        sqlalchemy.create_engine("sqlite:///app.db"),
        create_async_engine("sqlite+aiosqlite:///app.db"),
        sqlalchemy.URL.create("sqlite", database=str(path)),
    ]
    monkeypatch.chdir(tmp_path)
    assert {resolve_database(tmp_path, db_url=value).target.path for value in values} == {path}


def test_an_engines_connect_args_count(tmp_path):
    arguments = {"password": "p@/", "options": "-csearch_path=sales", "prepare_threshold": 1}
    engine = sqlalchemy.create_engine("postgresql+psycopg://app@db/shop", connect_args=arguments)
    target = resolve_database(tmp_path, db_url=engine).target
    assert target.parameters == {"user": "app", "password": "p@/", "host": "db", "dbname": "shop"}
    assert target.search_path == ("sales",)


def test_connect_args_override_the_urls_query(tmp_path):
    url = "postgresql+psycopg://app@/shop?host=first&application_name=app"
    engine = sqlalchemy.create_engine(url, connect_args={"host": "second"})
    assert resolve_database(tmp_path, db_url=engine).target.parameters["host"] == "second"


def test_an_engine_that_chooses_its_database_in_code_is_refused(tmp_path):
    def listening(event, listener):
        engine = sqlalchemy.create_engine(url)
        sqlalchemy.event.listen(engine, event, listener)
        return engine

    url = "postgresql+psycopg://app@db/shop"
    translated = {"schema_translate_map": {None: "sales"}}
    for engine in [
        sqlalchemy.create_engine(url, creator=lambda: None),
        sqlalchemy.create_engine("sqlite://", creator=lambda: None),
        create_async_engine(url, async_creator=lambda: None),
        sqlalchemy.create_engine(url, execution_options=translated),
        listening("do_connect", lambda *_: None),
        listening("connect", lambda driver, _: driver.execute("SET search_path TO sales")),
        listening("begin", lambda app: app.exec_driver_sql("SET LOCAL search_path TO sales")),
    ]:
        with pytest.raises(ConnectError, match="may not name the app's database"):
            resolve_database(tmp_path, db_url=engine)
    harmless = listening("connect", lambda driver, _: driver.execute("SET TIME ZONE 'UTC'"))
    assert resolve_database(tmp_path, db_url=harmless).target.parameters["dbname"] == "shop"


def test_objects_that_name_no_database(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres:///other")
    with pytest.raises(NoDatabaseError, match="in-memory"):
        resolve_database(tmp_path, db_url=sqlalchemy.create_engine("sqlite://"))
    with pytest.raises(ArgumentError, match="not int"):
        resolve_database(tmp_path, db_url=5)


def test_resolving_a_file_imports_nothing_heavy(make_database, tmp_path):
    url = make_database("sqlite", "CREATE TABLE t (a)").url
    write_files(tmp_path, {"pyproject.toml": f"[tool.smrt-diag]\ndb-url = '{url}'"})
    code = (
        "import sys; from smrt_diag.connection.context import Context;"
        "print(Context().database.source, *sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert words[0] == "config"
    assert not {"pydantic", "tree_sitter", "sqlalchemy", "psycopg", "dotenv"} & set(words)
