"""SQLAlchemy's URL and engine objects as names of a database."""

import inspect
from collections.abc import Container, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, StaticPool

from smrt_diag.connection import file_urls, server_urls, urls
from smrt_diag.dialect import Target
from smrt_diag.errors import ArgumentError, ConnectError

_DRIVER_KEYWORDS = ("host", "port", "user", "password", "dbname", "database", "options", "service")


def sqlalchemy_target(value: object, root: Path) -> Target:
    engine = getattr(value, "sync_engine", value)
    if isinstance(engine, URL):
        return _url_target(engine, root, {})
    if not isinstance(engine, Engine):
        raise ArgumentError(
            f"dbUrl: expected a URL, a path or a SQLAlchemy engine, not {type(value).__name__}"
        )
    arguments, keywords = _driver_arguments(engine)
    url = engine.url
    if url.get_backend_name() == "duckdb":
        # Any other pool would hand this thread a new, empty in-memory database.
        shared = urls.is_unset(url.database) and isinstance(engine.pool, StaticPool)
        target = Target("duckdb", ":memory:") if shared else _url_target(url, Path.cwd(), {})
        return replace(target, borrow=partial(_borrow, engine))
    if url.get_backend_name() == "sqlite" and arguments:
        url = url.set(database=arguments[0])  # absolute since the engine was made
    return _url_target(url, Path.cwd(), keywords)


def _url_target(url: URL, root: Path, driver_keywords: Mapping[str, Any]) -> Target:
    engine = urls.engine_name(url.get_backend_name())
    if engine in ("sqlite", "duckdb"):
        if urls.is_unset(url.database):
            raise urls.InMemoryError
        return file_urls.url_target(engine, f"///{url.database}", root, has_driver=True)
    parts = {
        "user": url.username,
        "password": url.password,
        "host": url.host,
        "port": url.port,
        "dbname": url.database,
    }
    keywords = {key: str(value) for key, value in parts.items() if value is not None}
    query = [(key, value) for key, values in url.normalized_query.items() for value in values]
    query += _overrides(driver_keywords, skip=url.query.keys())
    return server_urls.server_target(engine, url.get_backend_name(), keywords, query, root)


def _driver_arguments(engine: Engine) -> tuple[list[Any], Mapping[str, Any]]:
    """Return what the engine passes to its driver, which `connect_args` may have changed."""
    creator = getattr(engine.pool, "_creator", None)
    held = inspect.getclosurevars(creator).nonlocals if inspect.isfunction(creator) else {}
    return list(held.get("cargs_tup", held.get("cargs", ()))), held.get("cparams", {})


def _overrides(keywords: Mapping[str, Any], skip: Container[str]) -> Iterator[tuple[str, str]]:
    for key, value in keywords.items():
        wanted = key in _DRIVER_KEYWORDS or key.startswith("ssl")
        if wanted and isinstance(value, str | int) and (key == "options" or key not in skip):
            yield key, str(value)
    if search_path := keywords.get("server_settings", {}).get("search_path"):  # asyncpg
        yield "search_path", search_path


@contextmanager
def _borrow(engine: Engine) -> Iterator[Any]:
    if isinstance(engine.pool, StaticPool):
        # Handing back the pool's only connection would roll back the app's open transaction.
        yield _unwrapped(engine.pool.connection.driver_connection)
    else:
        with closing(engine.raw_connection()) as pooled:
            yield _unwrapped(pooled.driver_connection)


def _unwrapped(wrapper: object) -> object:
    """The SQLAlchemy dialects for DuckDB wrap its connection, and offer no way to unwrap it."""
    import duckdb

    for held in (wrapper, *getattr(wrapper, "__dict__", {}).values()):
        if isinstance(held, duckdb.DuckDBPyConnection):
            return held
    raise ConnectError("the engine holds no DuckDB connection; pass the file's path")
