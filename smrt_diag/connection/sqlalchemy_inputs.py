"""SQLAlchemy's URL, engine and connection objects as names of a database."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, StaticPool, create_engine

from smrt_diag.connection import file_urls, server_urls, urls
from smrt_diag.dialect import Target, load_dialect
from smrt_diag.errors import ArgumentError, ConnectError

# The connect_args that decide which database is reached, and those that only let us in.
_PLACING = ("host", "hostaddr", "port", "user", "dbname", "database", "options", "service")
_ADMITTING = ("password", "passfile", "ssl", "target_session_attrs")
_WHOLE_ADDRESSES = ("dsn", "conninfo", "unix_sock", "sock")


def sqlalchemy_target(value: object, root: Path) -> Target:
    """Return the database of a URL, an engine or a connection, or refuse if that is unsure."""
    if isinstance(value, URL):
        return _url_target(value, root)
    if isinstance(value, Connection):
        return _connection_target(value)
    if hasattr(value, "sync_connection"):
        raise ArgumentError("dbUrl: pass an async connection through its run_sync, or its engine")
    engine = getattr(value, "sync_engine", value)
    if not isinstance(engine, Engine):
        raise ArgumentError(
            f"dbUrl: expected a URL, a path or a SQLAlchemy engine, not {type(value).__name__}"
        )
    return _engine_target(engine)


def _connection_target(connection: Connection) -> Target:
    """Return a connection's database, with the search path that it has now."""
    if connection.closed:
        raise ArgumentError("dbUrl: the connection is closed")
    if connection.in_transaction():
        raise ConnectError(
            "the connection is in a transaction, whose changes only it can see; "
            "commit or roll back first"
        )
    if connection.get_execution_options().get("schema_translate_map"):
        raise _cannot_follow("a schema_translate_map")
    dialect = load_dialect(connection.engine.url.get_backend_name())
    search_path = None
    if dialect.search_path_query:
        with connection.begin():
            search_path = connection.exec_driver_sql(dialect.search_path_query).scalar_one()
    target = _engine_target(connection.engine, search_path)
    if dialect.shares_connection:
        return replace(target, borrow=partial(nullcontext, connection.connection.driver_connection))
    return target


def _engine_target(engine: Engine, search_path: str | None = None) -> Target:
    url = engine.url
    dialect = load_dialect(url.get_backend_name())
    if engine.get_execution_options().get("schema_translate_map"):
        raise _cannot_follow("a schema_translate_map")
    if dialect.shares_connection:
        # Any other pool would hand this thread a new, empty in-memory database.
        shared = urls.is_unset(url.database) and isinstance(engine.pool, StaticPool)
        target = Target(dialect.name, ":memory:") if shared else _url_target(url, Path.cwd())
        return replace(target, borrow=partial(_borrow, engine))
    arguments, keywords = _driver_arguments(engine)
    if dialect.is_file:
        # The driver's path is absolute since the engine was made.
        return _url_target(url.set(database=arguments[0]), Path.cwd())
    if search_path is None and _sets_search_path(engine):
        raise _cannot_follow("an event listener that sets the search path")
    from_url = engine.dialect.create_connect_args(url)[1]
    connect_args = {key: value for key, value in keywords.items() if value != from_url.get(key)}
    overrides = dict(_overrides(connect_args))
    if search_path is not None:
        overrides["search_path"] = search_path
    return _url_target(url, Path.cwd(), overrides.items())


def _url_target(url: URL, root: Path, overrides: Iterable[tuple[str, str]] = ()) -> Target:
    dialect = load_dialect(url.get_backend_name())
    if dialect.is_file:
        if urls.is_unset(url.database):
            raise urls.InMemoryError
        return file_urls.url_target(dialect, f"///{url.database}", root, has_driver=True)
    parts = url.translate_connect_args(username="user", database="dbname")
    keywords = {key: str(value) for key, value in parts.items()}
    settings = dict(url.normalized_query) | {key: (value,) for key, value in overrides}
    query = [(key, value) for key, values in settings.items() for value in values]
    return server_urls.server_target(dialect, url.get_backend_name(), keywords, query, root)


def _cannot_follow(what: str) -> ConnectError:
    return ConnectError(
        f"the engine has {what}, so its URL may not name the app's database; "
        "pass a URL in its place, with ?schema=NAME if the app needs one"
    )


def _driver_arguments(engine: Engine) -> tuple[list[Any], Mapping[str, Any]]:
    """Return what the engine passes to its driver. SQLAlchemy keeps that only in a closure."""
    creator = getattr(engine.pool, "_creator", None)
    held: Mapping[str, Any] = {}
    if inspect.isfunction(creator) and creator.__module__ == create_engine.__module__:
        held = inspect.getclosurevars(creator).nonlocals
    if "cparams" not in held:
        raise _cannot_follow("a creator or a pool of its own")
    if engine.dialect.dispatch.do_connect:
        raise _cannot_follow("a do_connect listener")
    return list(held.get("cargs_tup") or held.get("cargs", ())), held["cparams"]


def _sets_search_path(engine: Engine) -> bool:
    """Most listeners are harmless, so only one whose code names the search path counts."""
    pool, own = engine.pool.dispatch, engine.dispatch
    listeners = (*pool.connect, *pool.checkout, *own.engine_connect, *own.begin)
    codes = (getattr(inspect.unwrap(listener), "__code__", None) for listener in listeners)
    return any("search_path" in str(code.co_consts).lower() for code in codes if code)


def _overrides(connect_args: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the connect_args that bear on which database is reached, as a URL's query."""
    for key, value in connect_args.items():
        is_plain = isinstance(value, str | int | Path)
        if key in _WHOLE_ADDRESSES or (key in _PLACING and not is_plain):
            raise _cannot_follow(f"{key} in its connect_args")
        if is_plain and (key in _PLACING or key.startswith(_ADMITTING)):
            yield key, str(value)
    if search_path := connect_args.get("server_settings", {}).get("search_path"):  # asyncpg
        yield "search_path", search_path


@contextmanager
def _borrow(engine: Engine) -> Iterator[Any]:
    if isinstance(engine.pool, StaticPool):
        # Handing back the pool's only connection would roll back the app's open transaction.
        yield engine.pool.connection.driver_connection
    else:
        with closing(engine.raw_connection()) as pooled:
            yield pooled.driver_connection
