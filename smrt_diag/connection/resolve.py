"""Choosing the database: the argument, SMRT_DEV_DB_URL, the project's config, DATABASE_URL."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Literal

from smrt_diag.codes import Diagnostic, calls
from smrt_diag.connection.environment import Environment
from smrt_diag.connection.provenance import LIVE_DATABASE, DatabaseHeader
from smrt_diag.connection.settings import PYPROJECT, load_settings
from smrt_diag.connection.urls import InMemoryError, is_unset, parse_target
from smrt_diag.dialect import Limits, Session, Target, load_dialect
from smrt_diag.errors import ConnectError, DiagError
from smrt_diag.smrt.config.reader import read_database_config

Source = Literal["argument", "environment", "config"]

DEV_URL = "SMRT_DEV_DB_URL"
APP_URL = "DATABASE_URL"
APP_TYPE = "DATABASE_TYPE"


@dataclass(frozen=True, slots=True)
class Resolved:
    target: Target
    source: Source
    origin: str  # the argument, variable or file that named it

    def open(self, limits: Limits) -> AbstractContextManager[Session]:
        return load_dialect(self.target.engine).open(self.target, limits)

    def header(self, session: Session) -> DatabaseHeader:
        header: DatabaseHeader = {
            "provenance": LIVE_DATABASE,
            "connected": True,
            "connectionSource": self.source,
            "connectionOrigin": self.origin,
            "databaseType": self.target.engine,
            "displayUrl": self.target.display_url,
        }
        if session.is_snapshot:
            header["snapshot"] = True
        return header


@dataclass(frozen=True, slots=True)
class NotConfigured:
    diagnostic: Diagnostic


@dataclass(frozen=True, slots=True)
class _Candidate:
    url: object = field(repr=False)
    db_type: str | None
    source: Source
    origin: str


def limits_for(timeout: float | None) -> Limits:
    """Return the limits for --timeout, which is a statement's and also caps the other waits."""
    usual = Limits()
    if timeout is None:
        return usual
    return Limits(min(usual.connect, timeout), timeout, min(usual.lock, timeout))


def resolve_database(
    root: Path,
    *,
    db_url: object = None,
    db_type: str | None = None,
    env_file: str | PathLike[str] | None = None,
) -> Resolved | NotConfigured:
    """Take the first source that names a database. A broken one raises; none falls through."""
    environment = Environment(root, env_file)
    for candidate in _candidates(root, db_url, environment):
        if not is_unset(candidate.url):
            return _resolve(candidate, root, db_type)
        if candidate.source == "config":
            return _in_memory(candidate)
    if unread := environment.unread_setting([DEV_URL, APP_URL]):
        file_name, name = unread
        return _not_configured(
            f"{file_name} sets {name}, but is read only with --env-file {file_name}"
        )
    return _not_configured(
        f"pass --db-url (dbUrl), or set {DEV_URL}, {APP_URL}, packages.cli.database.url "
        f"in smrt.config, or db-url in {PYPROJECT}"
    )


def origins_in_order(root: Path, db_url: object, env_file: str | PathLike[str] | None) -> list[str]:
    """Name each source that is set, the winner first, up to the first broken file."""
    origins = []
    with suppress(DiagError):
        for candidate in _candidates(root, db_url, Environment(root, env_file)):
            origins += [] if is_unset(candidate.url) else [candidate.origin]
    return origins


def _candidates(root: Path, db_url: object, environment: Environment) -> Iterator[_Candidate]:
    """Yield the sources in order, reading a file only when those before it name nothing."""
    variables = environment.variables
    yield _Candidate(db_url, None, "argument", "dbUrl")
    yield _Candidate(variables.get(DEV_URL), None, "environment", environment.origin(DEV_URL))
    config = read_database_config(root, environment)
    if config.url:
        yield _Candidate(config.url, config.db_type, "config", config.origin)
    settings = load_settings(root)
    if settings.db_url:
        yield _Candidate(settings.db_url, settings.db_type, "config", PYPROJECT)
    db_type = settings.db_type or variables.get(APP_TYPE, "").strip()
    yield _Candidate(variables.get(APP_URL), db_type, "environment", environment.origin(APP_URL))


def _resolve(candidate: _Candidate, root: Path, db_type: str | None) -> Resolved | NotConfigured:
    try:
        target = parse_target(candidate.url, root, db_type or candidate.db_type)
    except InMemoryError:
        return _in_memory(candidate)
    except ConnectError as error:
        if candidate.source == "argument":
            raise
        raise ConnectError(f"{error} (from {candidate.origin})") from None
    return Resolved(target, candidate.source, candidate.origin)


def _in_memory(candidate: _Candidate) -> NotConfigured:
    return _not_configured(f"{candidate.origin} names an in-memory database")


def _not_configured(advice: str) -> NotConfigured:
    message = f"no database is configured: {advice}"
    return NotConfigured(calls.RUNTIME_CONNECTION_UNAVAILABLE.diagnostic(message))
