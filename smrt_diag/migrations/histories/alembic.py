"""Alembic: the stamps in the database, held against the graph of the revision files."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from smrt_diag.codes.migrations import ALEMBIC_FILES_NOT_FOUND, ALEMBIC_UNREADABLE
from smrt_diag.errors import FileError, SourceError
from smrt_diag.migrations import alembic_revisions as revisions
from smrt_diag.migrations.alembic_revisions import RevisionFile, RevisionGraph, VersionTable
from smrt_diag.migrations.progress import Progress, Sample, State, Unapplied
from smrt_diag.migrations.results import AlembicStatus, PendingRevision
from smrt_diag.model import Name
from smrt_diag.rows.reader import RowReader
from smrt_diag.tools.paging import Pager

_STAMP = "version_num"


class AlembicProgress(Progress):
    """None stands for a part that could not be read."""

    def __init__(self) -> None:
        self.table: str | None = None
        self.stamps: list[str] | None = None
        self.graph: RevisionGraph | None = None

    @property
    def heads(self) -> list[str] | None:
        return list(self.graph.heads) if self.graph else None

    @cached_property
    def unknown(self) -> list[str] | None:
        """The stamps that no file has."""
        if self.stamps is None or self.graph is None:
            return None
        return [stamp for stamp in self.stamps if stamp not in self.graph.files]

    @cached_property
    def pending(self) -> list[RevisionFile] | None:
        # Nothing tells which revisions an unknown stamp includes.
        if self.stamps is None or self.graph is None or self.unknown:
            return None
        return self.graph.pending(self.stamps)

    @property
    def is_up_to_date(self) -> bool | None:
        if self.unknown:
            return False
        return None if self.pending is None else not self.pending

    @property
    def applied(self) -> int | None:
        if self.graph is None or self.pending is None:
            return None
        return len(self.graph.files) - len(self.pending)

    def unapplied(self, state: State) -> Sample:
        # A revision that failed leaves the earlier stamp, and so looks pending.
        if state is not State.PENDING or not self.pending:
            return Sample(0, [])
        return Sample(len(self.pending), [_as_unapplied(file) for file in self.pending])

    def status(self, pager: Pager, only_status: str | None) -> dict[str, Any]:
        heads, pending = self.heads, self.pending
        page = pager.items("alembic.pending", pending or [])
        status: AlembicStatus = {
            "versionTable": self.table,
            "current": self.stamps,
            "heads": heads,
            "multipleHeads": None if heads is None else len(heads) > 1,
            "unknownRevisions": self.unknown,
            "pendingCount": None if pending is None else len(pending),
            "pending": None if pending is None else [_describe(file) for file in page],
            "upToDate": self.is_up_to_date,
        }
        return {"alembic": status}


def _describe(file: RevisionFile) -> PendingRevision:
    return {"revision": file.revision, "message": file.message, "filePath": file.label}


def _as_unapplied(file: RevisionFile) -> Unapplied:
    return Unapplied(
        file.title,
        State.PENDING,
        f"Alembic revision {file.title} is not applied",
        "Run `alembic upgrade heads`",
        dict(_describe(file)),
        source=file.source,
    )


def read_progress(reader: RowReader, root: Path) -> AlembicProgress | None:
    """Return None if neither the project nor the database uses Alembic.

    A file that cannot be read is noted on the reader, and what depends on it stays None.
    """
    progress = AlembicProgress()
    with _noting_faults(reader):
        config = revisions.find_config(root)
        if config is None:
            return _read_stamps_alone(reader)
        with _noting_faults(reader):
            progress.graph = revisions.read_graph(config)
        table = revisions.version_table(config)
        progress.table, progress.stamps = _find_stamps(reader, table, progress.graph)
    return progress


@contextmanager
def _noting_faults(reader: RowReader) -> Iterator[None]:
    try:
        yield
    except (SourceError, FileError) as error:
        reader.note(ALEMBIC_UNREADABLE.diagnostic(str(error)))


def _read_stamps_alone(reader: RowReader) -> AlembicProgress | None:
    name = revisions.DEFAULT_TABLE
    stored = reader.find(name)
    if stored is None:
        return None
    message = f"{name} exists, but no alembic.ini or [tool.alembic]; pass their folder as --project"
    reader.note(ALEMBIC_FILES_NOT_FOUND.diagnostic(message))
    progress = AlembicProgress()
    progress.table, progress.stamps = name, _read_stamps(reader, stored.name)
    return progress


def _find_stamps(
    reader: RowReader, table: VersionTable, graph: RevisionGraph | None
) -> tuple[str | None, list[str] | None]:
    """Return the version table's name and its stamps.

    env.py can name the table in ways that parsing misses. So nothing counts as applied only if
    the database has no version table that could be the one.
    """
    if table.name and not table.schema and (stored := reader.find(table.name)):
        return table.name, _read_stamps(reader, stored.name)
    live_tables = reader.session.read_schema().tables.values()
    version_tables = [live.name for live in live_tables if list(live.columns) == [_STAMP]]
    if table.name and table.schema and (named := Name(table.schema, table.name)) in version_tables:
        return ".".join(named), _read_stamps(reader, named)
    candidates = [name for name in version_tables if table.may_be(name)]
    if not candidates:
        return table.name, []
    known_revisions = set(graph.files) if graph else set()
    matching = []
    for name, stored in reader.session.find_tables([c.name for c in candidates]).items():
        stamps = _read_stamps(reader, stored.name)
        if stamps and not known_revisions.isdisjoint(stamps):
            matching.append((name, stamps))
    if len(matching) == 1:
        return matching[0]
    raise SourceError(
        f"cannot tell whether env.py keeps its stamps in {'.'.join(filter(None, candidates[0]))}; "
        "give `version_table` as a literal there, or the schema in the URL as ?schema=NAME"
    )


def _read_stamps(reader: RowReader, table: Name) -> list[str] | None:
    session = reader.session
    source = ".".join(session.dialect.quote(part) for part in table if part)
    rows = reader.secondary(table.name, lambda: session.fetch(f"SELECT {_STAMP} FROM {source}"))
    return None if rows is None else sorted(str(stamp) for (stamp,) in rows)
